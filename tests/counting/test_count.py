import json
import os
import pickle
import shutil
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from pollen_lab.core.errors import UserError
from pollen_lab.counting import count
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.inference.card import read_card, write_card
from pollen_lab.palaeo.counts.table import read_counts

COUNTS = "sample,Pinus,Betula,Indeterminate\n2 cm,3,1,0\n10 cm,0,1,1\n"


def text(folder, name="counts.csv"):
    return (folder / name).read_text(encoding="utf-8")


def test_doubtful_grains_are_counted_and_faint_debris_is_not(model, scans, tmp_path):
    result = count(model, scans, tmp_path / "out")
    assert text(result.folder) == COUNTS
    doubtful = result.grains.iloc[-1]
    assert doubtful[["image", "taxon", "best_taxon", "runner_up"]].tolist() == [
        "10 cm/a.png",
        "Indeterminate",
        "Pinus",
        "Betula",
    ]
    assert doubtful[["x1", "y1", "x2", "y2", "score", "runner_up_score"]].tolist() == [146, 46, 175, 75, 0.3, 0.25]
    assert result.grains["grain"].is_unique
    assert {result.folder / crop for crop in result.grains["crop"]} == set(result.folder.glob("crops/*/*/*"))
    assert "No reference.json" in result.record.notes[0]
    assert "unknown, or show no overlap, in: 2 cm." in result.record.notes[-1]


@pytest.mark.parametrize("labels", ["labelme", "yolo", "coco.json"])
def test_labels_load_as_training_data(model, scans, tmp_path, labels):
    source = count(model, scans, tmp_path / "out").folder / "labels" / labels
    shutil.copytree(source, scans, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, scans)
    dataset = load_dataset(scans)
    field = next(field for field in dataset.fields if field.path == scans / "10 cm" / "a.png")
    assert [dataset.taxa[label] for label in field.grains.labels] == ["Betula", "Indeterminate"]
    assert field.grains.boxes[0] == pytest.approx([46, 46, 75, 75], abs=0.01)


def test_labelme_finds_the_image(model, scans, tmp_path):
    file = count(model, scans, tmp_path / "out").folder / "labels" / "labelme" / "10 cm" / "a.json"
    assert (file.parent / json.loads(file.read_text())["imagePath"]).samefile(scans / "10 cm" / "a.png")


def test_loose_images_are_one_sample_and_so_is_one_file(model, scans, tmp_path):
    assert text(count(model, scans / "2 cm", tmp_path / "a").folder).endswith("e\n2 cm,3,1,0\n")
    assert text(count(model, scans / "2 cm" / "a.png", tmp_path / "b").folder).endswith("e\na,2,1,0\n")


def test_a_count_inside_the_scans_is_no_sample(model, scans):
    count(model, scans, scans / "first")
    assert text(count(model, scans, scans / "second").folder) == COUNTS


def test_a_sample_with_no_grains_has_zeros_and_its_name_stays_text(model, tmp_path, draw):
    for name in ("007", "=1+1"):
        draw.save(tmp_path / "scans" / name / "a.png", draw.paint([]))
    result = count(model, tmp_path / "scans", tmp_path / "out")
    assert text(result.folder).endswith("\n007,0,0,0\n'=1+1,0,0,0\n")
    assert result.counts["sample"].tolist() == ["007", "=1+1"]


def test_the_sample_sheet_reaches_the_diagram(model, scans, tmp_path):
    (scans / "Samples.CSV").write_text(
        "Sample;Depth (cm);Volume;Weight;Marker\n10 CM;10,5;1;;betula\n2 cm;2;0,5;;betula\n"
    )
    result = count(model, scans, tmp_path / "out")
    assert text(result.folder).startswith("sample,depth,volume_cm3,marker,Pinus,")
    samples = read_counts(result.folder).samples
    assert samples[["depth", "volume_cm3", "marker_counted"]].to_numpy().tolist() == [[2, 0.5, 1], [10.5, 1, 1]]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [("sample,depth\nother,1\n", "names none of the samples"), ("sample,marker\n2 cm,Betual\n", "mean 'Betula'")],
)
def test_a_wrong_sample_sheet_is_refused_before_counting(model, scans, tmp_path, sheet, message):
    (tmp_path / "sheet.csv").write_text(sheet)
    with pytest.raises(UserError, match=message):
        count(model, scans, tmp_path / "out", samples=tmp_path / "sheet.csv")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("focus", ["sharpest", "fused"])
@pytest.mark.parametrize("names", [None, "f_z{}.png", "Z{}/f.png", "f plane {} (rgb).png"])
def test_a_stack_is_one_field(model, tmp_path, draw, names, focus):
    sharp, folder = draw.paint([("Pinus", 50, 50)]), tmp_path / "scans" / "s"
    planes = [cv2.GaussianBlur(sharp, (0, 0), 3), sharp, cv2.GaussianBlur(sharp, (0, 0), 2)]
    folder.mkdir(parents=True)
    if names:
        for number, plane in enumerate(planes, 9):
            draw.save(folder / names.format(number), plane)
    else:
        tifffile.imwrite(folder / "f.tif", np.stack(planes), photometric="rgb", compression="jpeg")
    assert count(model, folder.parent, tmp_path / "out", focus=focus).grains["plane"].tolist() == [1]


def test_planes_without_a_mark_are_pointed_out(model, scans, tmp_path):
    shutil.copy(scans / "2 cm" / "a.png", scans / "2 cm" / "a2.png")
    assert any("seem to show one field" in note for note in count(model, scans, tmp_path / "out").record.notes)


@pytest.mark.parametrize(("stated", "flag"), [(0.25, None), (None, 0.25), (30.0, 0.25)])
def test_scans_are_rescaled_to_the_model(model, network, tmp_path, draw, stated, flag):
    resolution = {"resolution": (1e4 / stated,) * 2, "resolutionunit": "CENTIMETER"} if stated else {}
    tifffile.imwrite(tmp_path / "a.tif", draw.paint([("Pinus", 400, 100)], 500, 400, radius=28), **resolution)
    grains = count(model, tmp_path / "a.tif", tmp_path / "out", um_per_px=flag).grains
    assert network.calls == 1
    assert grains[["x1", "y1", "x2", "y2"]].to_numpy() == pytest.approx(np.array([[372, 72, 429, 129]]), abs=2)
    assert (
        count(model, tmp_path / "a.tif", tmp_path / "out", um_per_px=flag).table("images.csv")["um_per_px"][0] == 0.25
    )


def test_a_sensors_pixel_size_is_not_believed(model, tmp_path, draw):
    draw.save(tmp_path / "a.png", draw.paint([]), dpi=(7362, 7362))
    with pytest.raises(UserError, match=r"states 3\.45.*--um-per-px"):
        count(model, tmp_path / "a.png", tmp_path / "out")


def test_unreadable_images_never_pass_as_zero_and_can_be_mended(model, scans, tmp_path, network):
    damaged = {path: path.read_bytes() for path in scans.glob("*/a.png")}
    for path, content in damaged.items():
        path.write_bytes(content[: len(content) // 2])
    (scans / "10 cm" / "b.nd2").write_bytes(b"not a format of ours")
    result = count(model, scans, tmp_path / "out")
    assert text(result.folder).endswith("unreadable_images,Pinus,Betula,Indeterminate\n2 cm,1,1,0,0\n10 cm,2,,,\n")
    assert sorted(result.record.unreadable) == ["10 cm/a.png", "10 cm/b.nd2", "2 cm/a.png"]
    for path, content in damaged.items():
        path.write_bytes(content)
    (scans / "10 cm" / "b.nd2").unlink()
    result = count(model, scans, tmp_path / "out")
    assert (text(result.folder), result.record.unreadable, network.calls) == (COUNTS, {}, 3)


def test_a_stopped_count_resumes_in_its_runtime_with_the_same_tables(model, scans, tmp_path, network, monkeypatch):
    whole = count(model, scans, tmp_path / "whole").folder
    finding = type(network).__call__

    def stopping(self, tiles):
        if (tiles[..., 0] < 50).sum() > 1500:  # in the second sample
            raise KeyboardInterrupt
        return finding(self, tiles)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(network), "__call__", stopping)
        count(model, scans, tmp_path / "out")
    assert not (tmp_path / "out" / "counts.csv").exists()
    network.calls = 0
    resumed = count(model, scans, tmp_path / "out").folder
    assert (network.calls, network.runtimes) == (1, ["auto", "auto", "discs"])
    assert [text(resumed, name) for name in ("counts.csv", "grains.csv")] == [COUNTS, text(whole, "grains.csv")]


@pytest.mark.parametrize("change", ["another model", "is new", "has changed", "is gone", "um_per_px", "runtime"])
def test_nothing_else_is_mixed_into_a_count(model, scans, tmp_path, draw, change):
    count(model, scans, tmp_path / "out")
    if change == "another model":
        write_card(model, read_card(model).model_copy(update={"threshold": 0.5}))
    elif change == "is gone":
        (scans / "2 cm" / "a.png").unlink()
    elif change in ("is new", "has changed"):
        draw.save(scans / "2 cm" / ("c.png" if change == "is new" else "a.png"), draw.paint([]))
    options = {name: value for name, value in {"um_per_px": 1, "runtime": "pytorch"}.items() if name == change}
    with pytest.raises(UserError, match=change):
        count(model, scans, tmp_path / "out", **options)
    assert text(tmp_path / "out") == COUNTS


def test_a_folder_of_other_files_is_refused(model, scans):
    with pytest.raises(UserError, match="already holds files"):
        count(model, scans, scans / "2 cm")


def test_a_later_sample_sheet_needs_no_new_search_and_spares_edits(model, scans, tmp_path, network):
    out, sheet = count(model, scans, tmp_path / "out").folder, scans / "samples.csv"
    sheet.write_text("sample,depth\n2 cm,2\n10 cm,10\n")
    assert (count(model, scans, out).counts["depth"].tolist(), network.calls) == ([2, 10], 3)
    edited = out / "labels" / "yolo" / "2 cm" / "a.txt"
    edited.write_text("")
    os.utime(edited, (0, (out / "count.json").stat().st_mtime + 1))
    count(model, scans, out)
    sheet.write_text("sample,depth\n2 cm,3\n10 cm,10\n")
    with pytest.raises(UserError, match="was edited"):
        count(model, scans, out)
    assert not edited.read_text()


def test_findings_that_were_cut_short_are_searched_again(model, scans, tmp_path, network):
    earlier = count(model, scans, tmp_path / "out").grains
    for file in (tmp_path / "out" / ".frames").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    (scans / "samples.csv").write_text("sample,depth\n2 cm,2\n10 cm,10\n")
    assert count(model, scans, tmp_path / "out").grains.equals(earlier) and network.calls == 6


def test_findings_are_stored_while_the_search_goes_on(model, scans, tmp_path, network, monkeypatch):
    stored, finding = [], type(network).__call__
    monkeypatch.setattr("pollen_lab.counting.searching.BATCH_SECONDS", -1)
    monkeypatch.setattr("pollen_lab.counting.searching.MOST_THREADS", 1)
    monkeypatch.setattr(
        type(network), "__call__", lambda *call: stored.append(len([*tmp_path.glob("out/.frames/*")])) or finding(*call)
    )
    assert (text(count(model, scans, tmp_path / "out").folder), stored) == (COUNTS, [0, 1, 2])


def test_a_jpeg_that_its_decoder_shrinks_counts_the_same_with_and_without_pictures(model, tmp_path, draw):
    scan = draw.save(tmp_path / "a.jpg", draw.paint([("Pinus", 400, 100)], 640, 480, radius=42), quality=95)
    full, bare = (count(model, scan, tmp_path / str(p), um_per_px=0.2, pictures=p) for p in (True, False))
    assert full.grains.drop(columns="crop").equals(bare.grains.drop(columns="crop"))
    assert bare.grains[["x1", "y1", "x2", "y2"]].to_numpy() == pytest.approx(np.array([[358, 58, 443, 143]]), abs=3)
    assert min(cv2.imread(full.folder / full.grains["crop"][0]).shape[:2]) > 100, "crops are at full resolution"


@pytest.mark.parametrize(("mode", "orientation", "corner"), [("RGB", 1, 46), ("CMYK", 1, 46), ("RGB", 3, 225)])
def test_jpegs_are_counted_upright_and_only_if_whole(model, tmp_path, draw, mode, orientation, corner):
    exif, scans = Image.Exif(), tmp_path / "scans"
    exif[0x0112] = orientation
    scans.mkdir()
    Image.fromarray(draw.paint([("Pinus", 60, 60)])).convert(mode).save(scans / "a.jpg", exif=exif, quality=95)
    (scans / "b.jpg").write_bytes((scans / "a.jpg").read_bytes()[:-300])
    result = count(model, scans, tmp_path / "out", pictures=False)
    assert result.grains["x1"].tolist() == [pytest.approx(corner, abs=1)]
    assert "cut short" in result.record.unreadable["b.jpg"]


def test_samples_are_spread_over_jobs(model, scans, tmp_path, monkeypatch):
    """With submitit's in-process executor; the job is pickled as it would be for Slurm."""
    submitit, jobs = pytest.importorskip("submitit"), []

    class Pickling(submitit.AutoExecutor):
        def map_array(self, search, samples):
            jobs.extend(super().map_array(*pickle.loads(pickle.dumps((search, samples)))))
            for job in jobs:
                job.result()
            return jobs

    monkeypatch.setitem(sys.modules, "submitit", SimpleNamespace(AutoExecutor=Pickling))
    monkeypatch.setattr("pollen_lab.counting.cluster.POLL_SECONDS", 0)
    assert text(count(model, scans, tmp_path / "out", slurm={"cluster": "debug"}).folder) == COUNTS
    assert len(jobs) == 2
