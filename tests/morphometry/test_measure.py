import math

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from pollen_lab.core.stored import write_stored
from pollen_lab.counting import folder as counted
from pollen_lab.imaging import slides
from pollen_lab.inference.card import ClassifierCard, OutlineCard
from pollen_lab.inference.viewing import Viewing
from pollen_lab.morphometry import run
from pollen_lab.morphometry.folder import MeasureFolder

SCALE = ["--um-per-px", 0.25]


@pytest.fixture
def measure(cli, tmp_path, monkeypatch, by_colour):
    """The command, with networks that go by colour: the selector refuses grains that are red."""

    def selecting(views):
        red = views[:, 16, 16, 0] > 200
        return np.column_stack([~red, red]).astype(np.float32)

    models, viewing = tmp_path / "models", Viewing(side=32, planes=1, large_grain_px=None)
    write_stored(models / "outline.json", OutlineCard(backbone=None, side=96, turns=4, synthetic=True))
    card = ClassifierCard(
        backbone="x", classes=["suitable", "unsuitable"], viewing=viewing, um_per_px=None, synthetic=1
    )
    write_stored(models / "classifier.json", card)
    monkeypatch.setattr(run, "open_view_network", lambda file, side, *_: by_colour if side == 96 else selecting)

    def command(location, *options, status=0, out="out"):
        both = ["--outline", models, "--selector", models]
        assert cli("measure", location, *both, *options, "--out", tmp_path / out) == status
        return MeasureFolder(tmp_path / out)

    return command


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def stack(sharp, at):
    planes = [sharp if index == at else ndimage.gaussian_filter(sharp, (4, 4, 0)) for index in range(3)]
    return np.stack(planes)


@pytest.fixture
def crops(tmp_path, ellipse, picture):
    root, whole = tmp_path / "crops", picture(160, ellipse((80, 80), 44))
    save(root / "=12 cm" / "whole.png", whole)
    save(root / "=12 cm" / "cut.png", picture(160, ellipse((120, 80), 44)))
    save(root / "007" / "red.png", np.where(whole[..., 2:] < 100, np.uint8([250, 0, 0]), whole))
    tifffile.imwrite(root / "007" / "stack.tif", stack(picture(160, ellipse((80, 80), 50)), 2), photometric="rgb")
    return root


def test_crops_are_selected_outlined_and_measured(measure, crops, capsys):
    (crops / "007" / "broken.jpg").write_bytes(b"\xff\xd8 no picture")
    folder = measure(crops, *SCALE, status=3)
    sizes = folder.sizes().set_index("grain")
    assert sizes["set_aside"].to_dict() == {
        "007/broken.jpg": "unreadable",
        "007/red.png": "selector",
        "007/stack.tif": "",
        "=12 cm/cut.png": "frame",
        "=12 cm/whole.png": "",
    }
    assert sizes["mean_width_um"].tolist() == pytest.approx([math.nan] * 2 + [25, math.nan, 22], rel=0.003, nan_ok=True)
    assert sizes["area_um2"]["=12 cm/whole.png"] == pytest.approx(math.pi * 11**2, rel=0.005)
    assert sizes["plane"]["007/stack.tif"] == 2 and set(sizes["sample"]) == {"007", "=12 cm"}
    assert set(folder.outlines()) == set(sizes.index[sizes["suitable"]])
    printed = capsys.readouterr().err
    assert "broken.jpg cannot be read" in printed and "1  cut by the frame" in printed and "2  measured" in printed
    assert {"measured-001.jpg", "frame-001.jpg", "selector-001.jpg"} == {p.name for p in folder.path.glob("sheets/*")}
    assert "=12 cm" in (folder.path / "report.html").read_text(encoding="utf-8")


def test_a_scale_is_never_guessed(measure, crops, tmp_path, ellipse, picture, capsys):
    assert not measure(crops, status=2).path.exists()
    assert "--um-per-px" in capsys.readouterr().err
    for wrong in ("0", "nan", "-1"):
        measure(crops, "--um-per-px", wrong, status=2)
    (stated := tmp_path / "stated").mkdir()
    for um_per_px, status in ((6.0, 2), (0.5, 0)):  # the first is a camera's pixel pitch
        disc, resolution = picture(160, ellipse((80, 80), 44)), (1e4 / um_per_px,) * 2
        tifffile.imwrite(stated / "a.tif", disc, resolution=resolution, resolutionunit="CENTIMETER")
        folder = measure(stated, status=status)
    assert folder.sizes()["mean_width_um"][0] == pytest.approx(44, rel=0.003)


def test_results_are_neither_replaced_nor_taken_for_crops(measure, crops):
    first = measure(crops, *SCALE, out="crops/sizes")
    measure(crops, *SCALE, out="crops/sizes", status=2)
    assert measure(crops, *SCALE, "--no-pictures").sizes().equals(first.sizes())


def test_whole_fields_are_not_taken_for_crops(measure, tmp_path, capsys):
    save(tmp_path / "scans" / "field.png", np.zeros((40, 1920, 3), np.uint8))
    measure(tmp_path / "scans", *SCALE, status=2)
    assert "pollen-lab count" in capsys.readouterr().err


def test_a_review_can_be_undone(measure, crops):
    folder = measure(crops, *SCALE, "--no-pictures")
    before = folder.sizes()
    after = folder.apply_review({"007/stack.tif": False, "007/red.png": True}).set_index("grain")
    assert after["set_aside"]["007/stack.tif"] == "review" and after["suitable"].sum() == 1
    folder.apply_review({})
    assert folder.sizes().equals(before)


@pytest.fixture
def count(tmp_path, ellipse, picture):
    """A birch in each of two planes, one that the frame cuts, and a pine."""
    scans, out = tmp_path / "scans", tmp_path / "count"
    centres, radii = [(300, 100), (100, 300), (20, 100), (300, 300)], [40, 48, 40, 60]
    shapes = [picture(400, ellipse(centre, radius)) for centre, radius in zip(centres, radii, strict=True)]
    (scans / "a").mkdir(parents=True)
    planes = np.min([stack(shape, at) for shape, at in zip(shapes, [0, 2, 1, 1], strict=True)], axis=0)
    tifffile.imwrite(scans / "a" / "f.tif", planes, photometric="rgb", tile=(128, 128))
    settings = counted.Settings(um_per_px=0.25, focus="sharpest", pictures=False, runtime="pytorch")
    files = {"a/f.tif": counted.stamp(scans / "a" / "f.tif")}
    known = {"model": out, "model_digest": "", "taxa": ["Betula", "Pinus"], "synthetic": True, "finished": True}
    counted.CountFolder(out).write_record(counted.Record(scans=scans, files=files, settings=settings, **known))
    boxes = np.hstack([np.subtract(centres, np.c_[radii]), np.add(centres, np.c_[radii])]).clip(0) + 3
    grains = pd.DataFrame(boxes, columns=["x1", "y1", "x2", "y2"]).assign(sample="a", image="a/f.tif")
    grains = grains.assign(taxon=["Betula"] * 3 + ["Pinus"], grain=list("wxyz"), at_edge=[False, False, True, False])
    grains.to_csv(out / "grains.csv", index=False)
    (out / "images.csv").write_text("sample,image,files,um_per_px\na,a/f.tif,a/f.tif,0.25\n")
    (out / "counts.csv").write_text("sample,depth,Betula,Pinus\na,12.5,3,1\n")
    return out


@pytest.mark.parametrize("streamed", [False, True])
def test_a_counts_grains_are_cut_from_its_scans(measure, count, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(slides, "WHOLE_PIXELS", 1000)
    folder = measure(count, "--taxon", "betula")
    sizes = folder.sizes()
    assert sizes["grain"].tolist() == ["w", "x", "y"] and sizes["set_aside"].tolist() == ["", "", "frame"]
    assert sizes["mean_width_um"].tolist() == pytest.approx([20, 24, math.nan], rel=0.003, nan_ok=True)
    assert sizes["plane"][:2].tolist() == [0, 2] and set(sizes["depth"]) == {"12.5"}
    assert folder.outlines()["x"].mean(0) == pytest.approx([100, 300], abs=0.5)
    assert folder.count_folder() == count and folder.record().taxon == "Betula"


def test_a_count_may_pass_the_limit_for_tables(measure, count, monkeypatch):
    monkeypatch.setattr("pollen_lab.core.tables.grids.MAX_CELLS", 12)
    assert len(measure(count, "--taxon", "betula").sizes()) == 3


def test_a_count_needs_its_taxon_its_scale_and_its_scans(measure, count, tmp_path, capsys):
    def refusal(*options):
        measure(count, *options, status=2)
        return capsys.readouterr().err

    assert "Betula, Pinus" in refusal()
    assert "Did you mean 'Betula'" in refusal("--taxon", "Betulla")
    (count / "images.csv").write_text("sample,image,files,um_per_px\na,a/f.tif,a/f.tif,\n")
    assert "scale" in refusal("--taxon", "Betula")
    save(tmp_path / "scans" / "a" / "f.tif", np.zeros((400, 400, 3), np.uint8))
    assert "has changed since" in refusal("--taxon", "Betula", *SCALE)


def test_scans_may_have_odd_spaces_in_their_names(measure, count, tmp_path):
    name, record = "a/f  at 9\u202fam.tif", counted.CountFolder(count).record()
    (record.scans / "a/f.tif").rename(record.scans / name)
    counted.CountFolder(count).write_record(record.model_copy(update={"files": {name: record.files["a/f.tif"]}}))
    for table in (count / "grains.csv", count / "images.csv"):
        table.write_text(table.read_text("utf-8").replace("a/f.tif", name), "utf-8")
    assert measure(count, "--taxon", "Betula").sizes()["suitable"].sum() == 2


@pytest.mark.parametrize("folders", [("S1/Betula sp", "S1/Alnus"), ("Betula sp", "Alnus")])
def test_a_taxon_without_a_folder_does_not_take_those_of_others(measure, tmp_path, ellipse, picture, capsys, folders):
    for folder in folders:
        save(tmp_path / "sorted" / folder / "a.png", picture(160, ellipse((80, 80), 44)))
    measure(tmp_path / "sorted", "--taxon", "Betula", *SCALE, status=2)
    assert "Did you mean 'Betula sp'" in capsys.readouterr().err
    assert len(measure(tmp_path / "sorted", "--taxon", "betula sp", *SCALE).sizes()) == 1


def test_crops_in_folders_of_samples_are_all_of_the_taxon(measure, crops):
    assert len(measure(crops, "--taxon", "Betula", *SCALE).sizes()) == 4
