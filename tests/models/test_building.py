import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from pollen_lab.core.errors import UserError
from pollen_lab.models.backbones.adjustment import Adjustment
from pollen_lab.models.backbones.attention import AveragePooling, DualPathExcitation, DualPooling, SqueezeExcitation
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Target

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def model_config(tmp_path_factory):
    """The resolved `model` of the real config groups, under a root that holds nothing else."""
    root = tmp_path_factory.mktemp("conf")
    for group in ("model", "backbone"):
        shutil.copytree(REPOSITORY / "conf" / group, root / group)
    (root / "config.yaml").write_text("defaults: [_self_, {backbone: null}, {model: pollen_yolo}]")

    def composed(*overrides):
        with initialize_config_dir(str(root), version_base=None):
            return OmegaConf.to_container(compose("config", list(overrides)).model, resolve=True)

    return composed


def weightless(config, num_classes=80, **options):
    with torch.device("meta"):
        return build_detector(config, num_classes, **options)


@pytest.mark.parametrize(
    ("overrides", "published"),
    [
        ("model=yolo11n", 2_624_080),
        ("model=yolo11s", 9_458_752),
        ("model=yolo11m", 20_114_688),
        ("model=yolo11l", 25_372_160),
        ("model=yolo11x", 56_966_176),
        ("model=yolo11n model.scale=s", 9_458_752),
    ],
)
def test_yolo11_has_the_published_parameter_count(model_config, overrides, published):
    fixed_bin_weights = 16
    detector = weightless(model_config(*overrides.split()))
    assert sum(p.numel() for p in detector.parameters()) + fixed_bin_weights == published


@pytest.mark.parametrize(
    ("overrides", "counts"),
    [
        ("model=pollen_yolo_plain", {}),
        ("model=pollen_yolo_dual_se", {DualPooling: 50, SqueezeExcitation: 50}),
        ("model=pollen_yolo_se", {AveragePooling: 50, SqueezeExcitation: 50}),
        ("model=pollen_yolo_dpeb", {DualPooling: 50, DualPathExcitation: 50}),
        ("model=pollen_yolo", {DualPooling: 50, DualPathExcitation: 50, Adjustment: 4}),
        ("backbone.depth=50 backbone.adjustment=false", {DualPooling: 16, DualPathExcitation: 16}),
    ],
)
def test_table_5_rows_hold_their_blocks(model_config, overrides, counts):
    kinds = [type(module) for module in weightless(model_config(*overrides.split())).modules()]
    for kind in (AveragePooling, DualPooling, SqueezeExcitation, DualPathExcitation, Adjustment):
        assert kinds.count(kind) == counts.get(kind, 0)


def test_plain_row_is_resnet_152_without_its_classifier(model_config):
    backbone = weightless(model_config("model=pollen_yolo_plain")).backbone
    assert sum(p.numel() for p in backbone.parameters()) == 60_192_808 - 2_049_000


@pytest.mark.parametrize(
    ("overrides", "channels"),
    [
        ("model=yolo11n backbone=resnet18", [128, 256, 512]),
        ("model=pollen_yolo backbone=mobilenetv3", [40, 112, 960]),
        ("backbone=timm backbone.name=convnext_atto", [80, 160, 320]),
    ],
)
def test_backbone_is_swapped_by_one_override(model_config, overrides, channels):
    assert weightless(model_config(*overrides.split())).backbone.channels == channels


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=yolo11n +model.scael=s", "model.scael is not a setting. Did you mean 'scale'"),
        ("+backbone.dept=18", "model.backbone.dept is not a setting. Did you mean 'depth'"),
        ("~backbone.depth", "model.backbone.depth is missing"),
        ("model=yolo11n model.scale=q", "Choose from: n, s, m, l, x"),
        ("model=yolo11n model.pretrained=true", "No part of the model yolo11n has pretrained weights"),
        ("model.pretrained=maybe", "true or false"),
        ("+backbone.pretrained=true", "Use model.pretrained"),
        ("backbone.depth=20", "Choose from: 18, 34, 50, 101, 152"),
        ("backbone.pooling=none", "backbone.excitation=none too"),
        ("backbone=timm backbone.name=resnte18", "Did you mean 'resnet18'"),
        ("backbone=timm backbone.name=local-dir:resnet18", "is no timm model"),
        ("model._target_=pollen_lab.models.backbones.PollenResNet", "Name a detector"),
        ("model._target_=pollen_lab.models.detector.Detector", "complete subclass"),
        ("backbone._target_=pollen_lab.models.blocks.fuse", "complete subclass"),
        ("backbone._target_=pollen_lab.models.blocks.nn.Linear", "can't be loaded"),
        ("backbone._target_=pollen_lab.models.nothing.Here", "can't be loaded"),
    ],
)
def test_a_mistake_is_named(model_config, overrides, message):
    with pytest.raises(UserError, match=re.escape(message)):
        weightless(model_config(*overrides.split()))


@pytest.mark.parametrize(("in_config", "keyword", "wanted"), [(True, None, 1), (True, False, 0), (False, None, 0)])
def test_pretrained_weights_reach_the_plain_resnet_only_on_request(
    model_config, monkeypatch, in_config, keyword, wanted
):
    def load(model, *args, **kwargs):
        torch.nn.init.ones_(model.layer4[1].bn2.weight)

    monkeypatch.setattr("timm.models._builder.load_pretrained", load)
    config = model_config("backbone.depth=18", f"model.pretrained={in_config}")
    last_unit = build_detector(config, 2, pretrained=keyword).backbone.stages[3][0][1]
    assert (last_unit.bn2.weight == wanted).all()


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The files of the manual's page, importable but not yet declared."""
    page = (REPOSITORY / "docs" / "add-a-model.md").read_text(encoding="utf-8")
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', page, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("my_models", None)


@pytest.fixture
def installed_example(example):
    """With the metadata that pip would write."""
    groups = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]
    metadata = example / "my_models-0.1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-models\nVersion: 0.1\n")
    ((group, entries),) = groups.items()
    (metadata / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()))
    return example


def test_an_undeclared_class_is_not_even_imported(model_config, example):
    with pytest.raises(UserError, match='SmallBackbone = "my_models:SmallBackbone"'):
        weightless(model_config("backbone._target_=my_models.SmallBackbone"))
    assert "my_models" not in sys.modules


@pytest.mark.parametrize("overrides", ["model=yolo11n backbone=small", "model=centre backbone.width=8"])
def test_the_manuals_example_learns_and_predicts(model_config, installed_example, overrides):
    torch.manual_seed(0)
    search = f"hydra.searchpath=['file://{(installed_example / 'conf').as_posix()}']"
    detector = build_detector(model_config(search, *overrides.split()), 3)
    assert type(detector.backbone).__module__ == "my_models"
    images = torch.rand(2, 3, 64, 96)
    targets = [
        Target(torch.tensor([[50.0, 10, 90, 40]]), torch.tensor([2])),
        Target(torch.zeros(0, 4), torch.zeros(0, dtype=torch.long)),
    ]
    before = sum(detector.loss(images, targets).values())
    before.backward()
    torch.optim.SGD(detector.parameters(), 1e-4).step()
    assert sum(detector.loss(images, targets).values()) < before
    boxes, scores = detector.eval().predict(images)
    assert scores.shape == (2, boxes.shape[1], 3)


def test_the_manuals_example_trains_from_the_command_line(cli, installed_example):
    data, run = installed_example / "data", installed_example / "run"
    assert cli("generate", "--out", data, "--fields", 8, "--size", 192) == 0
    overrides = ["model=centre", f"data.root={data}", f"run_dir={run}", "schedule.max_steps=1", "schedule.batch_size=2"]
    assert cli("train", "--config-dir", installed_example / "conf", *overrides, "logger=none") == 0
    assert (run / "metrics.json").is_file()
