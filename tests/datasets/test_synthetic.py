import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from pycocotools.coco import COCO
from skimage.measure import grid_points_in_poly

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.synthetic import MARKER, TAXA, cached_slides, draw_field, slides, write_slides
from pollen_lab.datasets.synthetic.grain import draw_grain
from pollen_lab.datasets.synthetic.morphology import ABUNDANCE, MORPHOLOGY
from pollen_lab.datasets.synthetic.optics import Preparation


def draw(taxa, seed=0, width=200, height=160, um_per_px=0.5, planes=1):
    return draw_field(np.random.default_rng(seed), taxa, width, height, um_per_px, planes)


def labels_of(folder, split):
    return json.loads((folder / split / "_annotations.coco.json").read_text())


def test_frequencies_add_up_to_table_2():
    assert (len(TAXA), sum(ABUNDANCE.values())) == (23, 6616)
    assert list(MORPHOLOGY) == [*TAXA, MARKER]


def test_a_field_holds_exactly_the_listed_grains():
    taxa = [MARKER, *reversed(TAXA), "Pinus"]
    field = draw(taxa, width=500, height=400, um_per_px=1.0)
    assert (field.planes.shape, field.planes.dtype) == ((1, 400, 500, 3), np.uint8)
    assert [[*TAXA, MARKER][label] for label in field.grains.labels] == taxa
    assert (field.grains.boxes >= 0).all() and (field.grains.boxes[:, 2:] <= [500, 400]).all()
    for box, outline in zip(field.grains.boxes, field.outlines, strict=True):
        assert box == pytest.approx([*outline.min(0), *outline.max(0)], abs=1e-3)


@pytest.mark.parametrize("taxon", MORPHOLOGY)
def test_the_outline_encloses_the_wall_and_not_the_halo(taxon):
    rng = np.random.default_rng(0)
    grain = draw_grain(rng, MORPHOLOGY[taxon], Preparation.random(rng), 0.5)
    surface = grain.layers[1].density.sum(2) > 0
    enclosed = grid_points_in_poly(surface.shape, grain.outline[:, ::-1] - 0.5)
    assert surface[enclosed].mean() > 0.995
    assert (surface & (cv2.dilate(enclosed.astype(np.uint8), np.ones((3, 3))) == 0)).sum() <= 3


@pytest.mark.parametrize("um_per_px", [0.23, 1.5])
def test_the_outline_lies_on_the_grain_in_the_picture(um_per_px):
    side, offsets = int(70 / um_per_px), []
    for seed in range(9):
        field = draw([MARKER], seed, side, side - 5, um_per_px)
        blue = field.planes[0, ..., 2]
        enclosed = grid_points_in_poly(blue.shape, field.outlines[0][:, ::-1] - 0.5)
        dark = blue < 0.5 * np.median(blue)
        offsets.append(np.argwhere(dark).mean(0) - np.argwhere(enclosed).mean(0))
    assert np.abs(np.median(offsets, axis=0)).max() * um_per_px < 0.4


@pytest.mark.parametrize("um_per_px", [0.23, 2.0])
@pytest.mark.parametrize(("taxon", "least_um", "most_um"), [("Betulaceae", 21, 30), ("Picea", 85, 120)])
def test_grains_have_their_real_size_at_any_scale(taxon, least_um, most_um, um_per_px):
    rng = np.random.default_rng(0)
    grains = [draw_grain(rng, MORPHOLOGY[taxon], Preparation.random(rng), um_per_px) for _ in range(5)]
    lengths = [2 * cv2.minEnclosingCircle(grain.outline.astype(np.float32))[1] for grain in grains]
    assert least_um < np.median(lengths) * um_per_px < most_um


def test_the_seed_decides_the_picture():
    assert np.array_equal(draw(["Salix"]).planes, draw(["Salix"]).planes)
    assert not np.array_equal(draw(["Salix"]).planes, draw(["Salix"], seed=1).planes)


def test_the_middle_of_a_stack_is_sharpest():
    planes = draw(["Lycopodiaceae", "Asteraceae"], planes=9).planes
    sharpness = [cv2.Laplacian(plane, cv2.CV_32F).var() for plane in planes]
    assert sharpness[4] > 1.2 * max(sharpness[0], sharpness[8])


def test_a_field_may_be_empty():
    assert len(draw([]).grains) == 0


@pytest.mark.parametrize(
    ("taxa", "message"), [(["Picea"], "do not fit"), (["Corylus"] * 20, "do not fit"), (["Pinos"], "mean 'Pinus'")]
)
def test_impossible_fields_are_refused(taxa, message):
    with pytest.raises(UserError, match=message):
        draw(taxa, width=100, height=100)


def test_a_split_follows_the_frequencies():
    dealt = slides._deal(np.random.default_rng(0), ABUNDANCE, fields=600, grains=6616)
    assert Counter(taxon for field in dealt for taxon in field) == ABUNDANCE


def test_generate_writes_coco_with_every_taxon_in_every_split(cli, tmp_path):
    assert cli("generate", "--out", tmp_path, "--fields", 3, "--size", 256, "--um-per-px", 2) == 0
    for split in ("train", "val", "test"):
        coco = COCO(tmp_path / split / "_annotations.coco.json")
        assert coco.dataset["info"]["synthetic"] and coco.dataset["info"]["um_per_px"] == 2
        assert {coco.cats[grain["category_id"]]["name"] for grain in coco.anns.values()} == set(TAXA)
        assert all((tmp_path / split / image["file_name"]).is_file() for image in coco.imgs.values())
        for grain in coco.anns.values():
            polygon = np.reshape(grain["segmentation"], (-1, 2))
            assert grain["bbox"] == pytest.approx([*polygon.min(0), *np.ptp(polygon, axis=0)], abs=0.01)


def test_stacks_markers_and_small_fields(tmp_path):
    write_slides(tmp_path, 20, 64, 1.0, seed=0, planes=3, marker=True)
    assert [len(labels_of(tmp_path, split)["images"]) for split in ("train", "val", "test")] == [14, 3, 3]
    assert tifffile.imread(tmp_path / "train" / "synthetic_0001.tif").shape == (3, 64, 64, 3)
    train = labels_of(tmp_path, "train")
    names = {train["categories"][grain["category_id"] - 1]["name"] for grain in train["annotations"]}
    assert MARKER in names and "Picea" not in names


@pytest.mark.parametrize(
    "option", ["--fields=2", "--size=0", "--size=20", "--size=99999", "--um-per-px=nan", "--planes=0", "--seed=-1"]
)
def test_bad_options_write_nothing(cli, tmp_path, option):
    assert cli("generate", "--out", tmp_path / "out", option) == 2
    assert not (tmp_path / "out").exists()


def test_a_used_folder_is_left_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("generate", "--out", tmp_path) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_cache_is_filled_once_even_after_an_interruption(monkeypatch):
    calls = []

    def interrupted_once(*arguments):
        calls.append(arguments)
        write_slides(*arguments)
        if len(calls) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(slides, "write_slides", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        cached_slides(3, 64, 1.0, 77)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: cached_slides(3, 64, 1.0, 77), range(2))
    assert first == second and len(calls) == 2
    assert len(labels_of(first, "test")["images"]) == 1
    assert cached_slides(3, 64, 1.0, 78) != first
