import base64
import shutil

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile

from pollen_lab.counting import count
from pollen_lab.datasets.loading import load_dataset


def pixels(response):
    return imagecodecs.jpeg8_decode(response.raise_for_status().content)


def is_red(picture, x, y):
    return picture[y, x].tolist() == pytest.approx([200, 30, 30], abs=25)


def test_a_count_without_pictures_shows_crops_and_planes(review, model, draw, tmp_path):
    sharp = draw.paint([("Pinus", 50, 60)])
    tifffile.imwrite(tmp_path / "f.tif", np.stack([cv2.GaussianBlur(sharp, (0, 0), 12), sharp]), photometric="rgb")
    with review(count(model, tmp_path / "f.tif", tmp_path / "out", pictures=False).folder) as tab:
        (grain,) = tab.grains()
        assert (grain["plane"], grain["planes"], tab.get("fields/0/sharpest")) == (1, 2, 1)
        assert is_red(pixels(tab.fetch("crop", grain=grain["id"])), 19, 19)
        assert not is_red(pixels(tab.fetch("crop", grain=grain["id"], plane=0)), 19, 19)
        assert [is_red(pixels(tab.fetch("fields/0/picture", plane=n)), 50, 60) for n in (0, 1)] == [False, True]


def test_a_slide_is_shown_and_exported_in_squares(review, model, draw, tmp_path, monkeypatch):
    monkeypatch.setattr("pollen_lab.imaging.slides.WHOLE_PIXELS", 1000)
    for name, value in {"WHOLE_PX": 300, "SQUARE_PX": 200, "MARGIN_PX": 40}.items():
        monkeypatch.setattr(f"pollen_lab.review.fields.{name}", value)
    slide = draw.paint([("Pinus", 195, 100), ("Betula", 300, 50), ("Betula", 50, 50)], 400, 200)
    tifffile.imwrite(tmp_path / "slide.tif", slide, tile=(64, 64))
    with review(count(model, tmp_path / "slide.tif", tmp_path / "out", pictures=False).folder) as tab:
        right = tab.get("fields/1")
        assert (right["region"], right["view"], len(right["seen"])) == ([200, 0, 400, 200], [160, 0, 400, 200], 2)
        assert is_red(pixels(tab.fetch("fields/1/picture")), 35, 100)
        tab.tick(right)
        tab.desk.export(tmp_path / "data")
    (field,) = load_dataset(tmp_path / "data" / "fields").fields
    assert field.grains.boxes.tolist() == [[86, 36, 115, 65], [0, 86, 10, 115]]
    assert np.array_equal(imagecodecs.imread(field.path), slide[:, 200:])


def test_scans_that_have_moved_are_missed_and_can_be_named(review, counted, scans, tmp_path):
    shutil.move(scans, tmp_path / "moved")
    with review(counted) as tab:
        assert "--scans" in tab.get("overview")["notices"][0]
        assert "cannot be read" in tab.fetch("fields/0/picture").json()["error"]
        assert is_red(pixels(tab.fetch("crop", grain=tab.grains(taxon="Pinus")[0]["id"])), 19, 19)
    with review(counted, scans=tmp_path / "moved") as tab:
        assert is_red(pixels(tab.fetch("fields/0/picture")), 50, 50)


def test_grad_cam_lies_over_the_grain(review, fitted_run, few_fields, tmp_path):
    folder = count(fitted_run, few_fields / "val" / "0.png", tmp_path / "out", runtime="pytorch", pictures=False).folder
    with review(folder) as tab:
        grain = tab.grains()[-1]
        heat = tab.get("heat", grain=grain["id"], taxon=grain["taxon"])
        assert "does not know Salix" in tab.fetch("heat", grain=grain["id"], taxon="Salix").json()["error"]
    assert heat["score"] == pytest.approx(grain["model"]["guesses"][0][1], abs=0.1)
    opacity = imagecodecs.png_decode(base64.b64decode(heat["picture"].partition(",")[2]))[..., 3]
    corner, far = np.reshape(heat["region"], (2, 2))
    x1, y1, x2, y2 = ((np.reshape(grain["box"], (2, 2)) - corner) / (far - corner) * len(opacity)).astype(int).ravel()
    assert opacity[y1:y2, x1:x2].mean() > opacity.mean()
