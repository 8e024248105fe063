import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.evaluation.exporting import prepare_for_counting
from pollen_lab.evaluation.results import evaluate
from pollen_lab.inference import opening
from pollen_lab.inference.card import ModelCard, read_card, write_card
from pollen_lab.inference.export import convert_run, write_export
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.opening import open_predictor
from pollen_lab.inference.runtimes import conversion, int8, libraries, openvino_network
from pollen_lab.inference.runtimes.converted import Converted, read_converted, read_record
from pollen_lab.inference.saved import Model, save_model
from pollen_lab.inference.torch_network import as_input
from pollen_lab.models.building import build_detector

needs_onnx = pytest.mark.skipif(not (find_spec("onnx") and find_spec("onnxruntime")), reason="needs the onnx extra")
ONNX = pytest.param("onnx", marks=needs_onnx)
TAXA = ["Betula", "Pinus"]


def yolo11(backbone, **settings):
    backbone = {"_target_": f"pollen_lab.models.{backbone}", **settings}
    return {"_target_": "pollen_lab.models.yolo11.Yolo11", "scale": "n", "backbone": backbone}


CONFIGS = {
    "yolo11n": yolo11("yolo11.Yolo11Backbone", scale="n"),
    "pollen_yolo": yolo11("backbones.PollenResNet", depth=18, pooling="dual", excitation="dpeb", adjustment=True),
    "timm": yolo11("backbones.TimmBackbone", name="mobilenetv3_small_050"),
    "pollen_lite": {
        "_target_": "pollen_lab.models.lite.PollenLite",
        "width": 16,
        "backbone": {
            "_target_": "pollen_lab.models.lite.LiteBackbone",
            "widths": [8, 16, 16, 16],
            "depths": [0, 1, 1, 0],
        },
    },
    "yolov4": {"_target_": "pollen_lab.models.anchored.yolov4.YoloV4"},
    "yolov7": {"_target_": "pollen_lab.models.anchored.yolov7.YoloV7"},
}


def pictures(count, height=96, width=128, seed=1):
    coarse = np.random.default_rng(seed).integers(0, 256, (count, height // 8, width // 8, 3), np.uint8)
    return np.stack([cv2.resize(picture, (width, height)) for picture in coarse])


def make_run(folder, name="yolo11n"):
    """An untrained model whose answers depend on the picture and on every block, as a trained one's do."""
    torch.manual_seed(0)
    detector = build_detector(CONFIGS[name], len(TAXA))
    with torch.no_grad():
        for weight in detector.parameters():
            if not weight.any():
                weight.normal_(0, 0.1)
        for module in detector.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.fill_(0.3)
        detector.train().predict(as_input(torch.from_numpy(pictures(4))))
        scores = detector.eval().predict(as_input(torch.from_numpy(pictures(2)))).scores
    framing = Framing(scale=1, window=64, tile=128, overlap=32)
    threshold = float(scores.amax(2).quantile(0.95))
    card = ModelCard(model=CONFIGS[name], taxa=TAXA, framing=framing, threshold=threshold, um_per_px=1, synthetic=True)
    save_model(folder / "model", Model(card, detector))
    return folder


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_answers(network, reference):
    tiles = pictures(3, 160, 64, seed=2)
    (boxes, scores), (true_boxes, true_scores) = network(tiles), reference(tiles)
    assert abs(true_boxes[0] - true_boxes[1]).max() > 0.5, "the model must tell the tiles apart"
    np.testing.assert_allclose(boxes, true_boxes, atol=0.05)
    np.testing.assert_allclose(scores, true_scores, rtol=5e-3, atol=1e-6)


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(opening, "has_gpu", lambda: False)
    monkeypatch.setattr("pollen_lab.inference.torch_network.best_device", lambda: torch.device("cpu"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POLLEN_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("a b=é"))


@pytest.fixture(scope="module")
def in_float(run):
    return convert_run(run, "openvino")


@pytest.fixture(scope="module")
def labelled(run, tmp_path_factory):
    """Pictures that the model itself has labelled, so that it scores well in PyTorch."""
    root, predictor = tmp_path_factory.mktemp("data"), open_predictor(run, runtime="pytorch")
    (root / "classes.txt").write_text("\n".join(TAXA))
    for index, picture in enumerate(pictures(6)):
        image = root / ("train" if index < 3 else "val") / f"{index}.png"
        image.parent.mkdir(exist_ok=True)
        cv2.imwrite(str(image), picture[..., ::-1])
        grains = predictor(picture, read_card(run).threshold).best()
        rows = np.column_stack([grains.labels, grains.centres / (128, 96), grains.sizes / (128, 96)])
        np.savetxt(image.with_suffix(".txt"), rows, "%d %f %f %f %f")
    return root


@pytest.fixture
def exported(run, in_float, tmp_path):
    write_export(run, in_float, tmp_path / "exported")
    return tmp_path / "exported"


@pytest.fixture
def own_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


@pytest.mark.parametrize("runtime", ["openvino", ONNX])
@pytest.mark.parametrize(
    "name",
    [
        "yolo11n",
        "pollen_lite",
        "pollen_yolo",
        "timm",
        *(pytest.param(f"yolov{v}", marks=pytest.mark.slow) for v in (4, 7)),
    ],
)
def test_runtimes_agree_with_pytorch(name, runtime, tmp_path):
    run = make_run(tmp_path, name)
    network = open_predictor(run, runtime=runtime).network
    assert network.name == runtime
    assert_same_answers(network, open_predictor(run, runtime="pytorch").network)


@pytest.mark.parametrize("runtime", ["openvino", ONNX])
@pytest.mark.filterwarnings("ignore")
def test_anchor_grid_follows_the_tile_size(runtime):
    """YOLOv4's and YOLOv7's own code, without their slow size."""
    from pollen_lab.models.anchored.grid import Grid

    class Slots(torch.nn.Module):
        def forward(self, tiles):
            grid = Grid(as_input(tiles))
            return grid.boxes(torch.ones(1, 1, 2), torch.ones(1, 1, 2)), grid.levels[None, :, None].float()

    trace = conversion._to_onnx if runtime == "onnx" else conversion._to_openvino
    record = {"runtime": runtime, "size_multiple": 32, "taxon_count": 1, "source_sha256": ""}
    files = trace(Slots(), torch.from_numpy(pictures(2)))
    tiles = pictures(1, 160, 64)
    answers = Converted(conversion.Record(**record), files).network()(tiles)
    for answer, expected in zip(answers, Slots()(torch.from_numpy(tiles)), strict=True):
        np.testing.assert_allclose(answer, expected)


def test_a_conversion_that_differs_is_refused(run):
    reference = open_predictor(run, runtime="pytorch").network
    for box_px, score in [(1, 0), (0, 0.01), (np.nan, 0)]:
        with pytest.raises(UserError, match="differs from PyTorch"):
            conversion.check_parity(
                lambda tiles, shifts=(box_px, score): tuple(map(np.add, reference(tiles), shifts)), reference
            )


def test_a_network_of_views_that_differs_is_refused_however_sure_it_is(monkeypatch, tmp_path):
    def sure_by(logit):
        layer = torch.nn.Linear(3 * 8 * 8, 2).requires_grad_(False)
        layer.weight.zero_(), layer.bias.copy_(torch.tensor([logit, 0]))
        return conversion.TorchViews(torch.nn.Sequential(torch.nn.Flatten(), layer), torch.device("cpu"))

    reference = sure_by(7)
    monkeypatch.setattr(conversion.TorchViews, "of", lambda _: reference)
    assert conversion.convert_views(tmp_path, 8, "").record.runtime == "openvino"
    monkeypatch.setattr(reference, "for_openvino", sure_by(6).for_openvino)
    with pytest.raises(UserError, match="differs from the trained one"):
        conversion.convert_views(tmp_path, 8, "")


def test_threads_get_their_own_answers(in_float):
    alone, shared = in_float.network(), in_float.network(callers=2)
    batches = [pictures(1, 64 + 32 * (seed % 3), seed=seed) for seed in range(12)]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(shared, batches))
    for tiles, (boxes, _) in zip(batches, answers, strict=True):
        np.testing.assert_allclose(boxes, alone(tiles)[0], atol=1e-3)


def test_tiles_of_the_usual_size_and_of_others_get_the_same_answers(run, in_float, monkeypatch):
    reference = open_predictor(run, runtime="pytorch").network
    assert_same_answers(in_float.network(usual=(160, 64)), reference)
    monkeypatch.setattr(openvino_network, "LIGHT_BYTES", 0)
    assert_same_answers(in_float.network(2, usual=(64, 160)), reference)


def test_auto_converts_once_and_then_needs_no_torch(run, exported):
    before = files_of(run)
    assert open_predictor(run, 2.0).framing.scale == 2
    assert files_of(run) == before
    program = """if True:
        import os, sys, pathlib, numpy
        from pollen_lab.inference import opening
        opening.has_gpu = lambda: False
        for path in sys.argv[1:]:
            predictor = opening.open_predictor(pathlib.Path(path))
            predictor(numpy.zeros((50, 70, 3), numpy.uint8))
            assert predictor.network.name == "openvino"
        assert "torch" not in sys.modules
        assert "openvino_telemetry.main" not in sys.modules
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    subprocess.run([sys.executable, "-c", program, run, exported], check=True)


def test_the_cache_follows_the_weights_and_mends_itself(own_run, in_float, empty_cache, monkeypatch):
    conversions = []
    monkeypatch.setattr(opening, "convert_run", lambda *arguments: conversions.append(arguments) or in_float)
    open_predictor(own_run), open_predictor(own_run)
    assert len(conversions) == 1
    next(empty_cache.rglob("model.bin")).write_bytes(b"cut short")
    assert open_predictor(own_run).network.name == "openvino"
    assert len(conversions) == 2
    weights = own_run / "model/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\1\1\1")
    open_predictor(own_run)
    assert len(conversions) == 3


@pytest.mark.parametrize("obstacle", ["gpu", "no library", "no cache", "converter fails", "not worth it"])
def test_auto_takes_pytorch(obstacle, run, empty_cache, monkeypatch):
    match obstacle:
        case "gpu":
            monkeypatch.setattr(opening, "has_gpu", lambda: True)
        case "no library":
            monkeypatch.setattr(libraries, "find_spec", lambda name: None)
        case "no cache":
            empty_cache.touch()
        case "converter fails":
            monkeypatch.setattr(conversion, "_to_openvino", lambda *_: 1 / 0)
        case "not worth it":
            monkeypatch.setattr(opening, "QUICKLY_CONVERTED_BYTES", 0)
    assert open_predictor(run, megapixels=1).network.name == "pytorch"


def test_auto_takes_int8_only_where_the_sample_agrees(run, in_float, empty_cache, monkeypatch):
    def chosen(**options):
        return open_predictor(run, sample_images=lambda: pictures(3), **options).network.name

    monkeypatch.setattr(opening, "convert_run", lambda *_: in_float)
    monkeypatch.setattr(int8, "quantise", lambda *_: in_float.noting(runtime="openvino-int8"))
    with pytest.raises(UserError, match="no runtime 'vino'"):
        chosen(runtime="vino")
    assert chosen() == "openvino", "too few grains"
    monkeypatch.setattr(int8, "FEWEST_GRAINS", 5)
    assert chosen(megapixels=1) == "openvino", "too little work"
    assert chosen() == "openvino-int8"
    assert open_predictor(run, runtime="openvino-int8").network.name == "openvino-int8"
    assert open_predictor(run).network.name == "openvino", "no sample, no evidence"

    sound = openvino_network.OpenVinoNetwork.__call__
    monkeypatch.setattr(
        openvino_network.OpenVinoNetwork,
        "__call__",
        lambda self, tiles: sound(self, tiles[:, ::-1] if self.name == "openvino-int8" else tiles),
    )
    assert chosen() == "openvino"


def test_int8_scores_are_brought_level_with_floats(in_float):
    def scores(ratio):
        graph = int8._with_odds_divided(openvino_network.read_graph(in_float.files), ratio)
        return Converted(in_float.record, openvino_network.as_files(graph)).network()(pictures(1))[1]

    true = in_float.network()(pictures(1))[1]
    np.testing.assert_allclose(scores(1.25), true / (true + 1.25 * (1 - true)), rtol=1e-4)
    undecided = np.linspace(0.3, 0.5, 300)
    assert int8.odds_ratio(undecided, undecided + 0.02) == pytest.approx(0.42 / 0.58 / (0.4 / 0.6))
    assert int8.odds_ratio(undecided[:20], undecided[:20] + 0.02) == 1


def test_what_counts_as_kept():
    counts = np.array([[100, 50], [30, 20]])
    assert int8.keeps_counts(counts, counts + np.array([[1, -1], [0, 2]]))
    assert not int8.keeps_counts(counts, counts + np.array([[3, -3], [0, 0]]))
    assert not int8.keeps_counts(counts // 2, counts // 2)


def test_two_stages_are_exported_with_their_own_data(quick, tiny_slides, cli, tmp_path):
    run, folder = tmp_path / "run", tmp_path / "exported"
    assert cli("train", "model=tofsi", "model.pretrained=false", *quick, f"run_dir={run}") == 0
    assert cli("export", run, "--out", folder) == 0
    assert read_record(folder).comparison.split == "val"
    shutil.rmtree(run)
    assert cli("eval", folder, tiny_slides, "--out", tmp_path / "scores") == 0
    assert len(json.loads((tmp_path / "scores/metrics.json").read_text())["per_class"]) > len(read_card(folder).taxa)


@needs_onnx
def test_export_stands_in_for_the_run(own_run, labelled, cli, capsys, tmp_path):
    (own_run / "model/notes.json").write_text("{}")
    assert cli("export", own_run, "--format", "onnx", "--data", labelled) == 0
    folder = own_run / "export-onnx"
    printed = capsys.readouterr()
    assert printed.out == f"{folder}\n"
    assert "Change by the export" in printed.err
    comparison = read_record(folder).comparison
    assert (comparison.split, comparison.images) == ("val", 3)
    assert comparison.pytorch["map50"] > 0.9
    assert abs(comparison.loss["map50"]) < 0.02
    assert (folder / "notes.json").is_file()
    assert not (folder / "model.safetensors").exists()

    shutil.rmtree(own_run / "model")
    assert cli("eval", folder, labelled, "--out", tmp_path / "scores") == 0
    metrics = json.loads((tmp_path / "scores/metrics.json").read_text())
    assert (metrics["runtime"], metrics["map50"]) == ("onnx", pytest.approx(comparison.exported["map50"]))


def test_a_run_is_prepared_with_one_conversion_and_the_scores_that_it_has(
    own_run, labelled, in_float, empty_cache, monkeypatch
):
    dataset, conversions = load_dataset(labelled), []
    evaluate(read_card(own_run), open_predictor(own_run, runtime="pytorch"), dataset, "val", own_run)
    monkeypatch.setattr(int8, "FEWEST_GRAINS", 5)
    monkeypatch.setattr(int8, "quantise", lambda *_: in_float.noting(runtime="openvino-int8"))
    monkeypatch.setattr(opening, "convert_run", lambda *arguments: conversions.append(arguments) or in_float)
    monkeypatch.delattr(opening._Run, "in_pytorch")
    prepare_for_counting(own_run, dataset)
    names = [open_predictor(own_run, runtime=runtime).network.name for runtime in ("auto", "openvino")]
    assert (names, len(conversions)) == (["openvino-int8", "openvino"], 1)


def test_int8_export_and_its_evidence(own_run, labelled, in_float, cli):
    assert cli("export", own_run, "--int8", "--data", labelled) == 0
    folder = own_run / "export-openvino-int8"
    quantised = read_converted(folder)
    assert len(quantised.files["model.bin"]) < 0.4 * len(in_float.files["model.bin"])
    (boxes, _), (true_boxes, _) = (converted.network()(pictures(1)) for converted in (quantised, in_float))
    assert np.median(abs(boxes - true_boxes)) < 2
    assert len(np.unique(boxes)) > 900, "decoding stays in float"

    def chosen(**facts):
        good = {"grains": 500, "loss": {"map50": 0.001}}
        quantised.noting(comparison=quantised.record.comparison.model_copy(update=good | facts)).write(folder)
        return open_predictor(own_run).network.name

    assert chosen() == "openvino-int8"
    assert {chosen(grains=50), chosen(loss={"map50": 0.02}), chosen(processor="another")} == {"openvino"}
    on_another_node = open_predictor(own_run, runtime="openvino-int8").network
    np.testing.assert_array_equal(on_another_node(pictures(1))[0], boxes)
    quantised = quantised.noting(source_sha256="of other weights")
    assert chosen() == "openvino"


@pytest.mark.slow
def test_pollen_yolo_runs_in_int8(tmp_path):
    run, tiles = make_run(tmp_path, "pollen_yolo"), pictures(2)
    boxes, _ = convert_run(run, "openvino-int8", tiles).network()(tiles)
    assert np.median(abs(boxes - open_predictor(run, runtime="pytorch").network(tiles)[0])) < 2


def test_exports_are_never_replaced(own_run, in_float, cli, monkeypatch):
    monkeypatch.setattr(conversion, "convert", lambda *_: in_float)
    model = own_run / "model"
    assert cli("export", model) == cli("export", model) == 0
    first, second = model / "export-openvino", model / "export-openvino-2"
    assert {file.name for file in second.iterdir()} == {"export.json", "model.bin", "model.json", "model.xml"}
    assert read_record(second).comparison is None
    assert cli("export", own_run, "--out", first) == 2


def test_export_refusals(own_run, exported, cli, capsys, monkeypatch):
    def refusal(*arguments):
        assert cli("export", *arguments) == 2
        return capsys.readouterr().err

    assert "--data" in refusal(own_run, "--int8")
    assert "--format openvino --int8" in refusal(own_run, "--int8", "--format", "onnx")
    assert "exported model already" in refusal(exported)
    monkeypatch.setattr(libraries, "find_spec", lambda name: None)
    assert 'pip install -e ".[onnx]"' in refusal(own_run, "--format", "onnx")
    other = {"name": "efficientdet_d0", "_target_": "pollen_lab.models.efficientdet.EfficientDet"}
    write_card(own_run / "model", read_card(own_run).model_copy(update={"model": other}))
    assert "efficientdet_d0, which runs only in PyTorch" in refusal(own_run)
    assert not list(own_run.glob("export*"))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("changed", "damaged"),
        ("link", "is a link"),
        ("newer", "Upgrade"),
        ("taxa", "3 taxa"),
        ("format", "not an Open"),
    ],
)
def test_a_faulty_export_is_refused(fault, message, exported, in_float, tmp_path):
    weights = exported / "model.bin"
    match fault:
        case "changed":
            weights.write_bytes(weights.read_bytes()[::-1])
        case "link":
            weights.symlink_to(weights.rename(tmp_path / "elsewhere.bin"))
        case "newer":
            in_float.noting(format_version=2).write(exported)
        case "taxa":
            write_card(exported, read_card(exported).model_copy(update={"taxa": [*TAXA, "Alnus"]}))
        case "format":
            Converted(in_float.record, in_float.files | {"model.xml": b"another format"}).write(exported)
    with pytest.raises(UserError, match=message):
        open_predictor(exported)


def test_an_export_has_one_runtime(exported):
    assert open_predictor(exported / "model.xml", runtime="openvino").network.name == "openvino"
    with pytest.raises(UserError, match="is exported for openvino"):
        open_predictor(exported, runtime="pytorch")


@needs_onnx
@pytest.mark.parametrize("fault", ["another file", "not standard"])
def test_onnx_graphs_must_be_self_contained(fault, exported, in_float):
    import onnx

    tensor = onnx.numpy_helper.from_array(np.zeros(4, np.float32), "weights")
    if fault == "another file":
        onnx.external_data_helper.set_external_data(tensor, "model.bin")
    node = onnx.helper.make_node("Constant", [], ["boxes"], value=tensor, domain="" if "file" in fault else "vendor")
    graph = onnx.helper.make_model(onnx.helper.make_graph([node], "graph", [], []))
    Converted(in_float.record, {"model.onnx": graph.SerializeToString()}).noting(runtime="onnx").write(exported)
    with pytest.raises(UserError, match=fault):
        open_predictor(exported)
