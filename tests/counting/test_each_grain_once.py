import itertools
from collections import Counter

import numpy as np
import pytest
import tifffile

from pollen_lab.core.detections import box_areas
from pollen_lab.core.errors import UserError
from pollen_lab.counting import count
from pollen_lab.counting.overlaps import View, counted_once
from pollen_lab.counting.positions import find_positions
from pollen_lab.counting.scans import Scan
from pollen_lab.counting.stage import place_fields
from pollen_lab.datasets.synthetic import TAXA, draw_field

CORNERS = list(itertools.product((0, 270, 540), (0, 180, 360)))  # of 300×200 frames


@pytest.fixture(scope="module")
def true_boxes():
    rng = np.random.default_rng(0)
    return draw_field(rng, rng.choice(TAXA, 220).tolist(), 400, 400, 2).grains.boxes * 4


@pytest.mark.parametrize(("frame", "stage_error"), [(640, 0), (500, 3), (320, 0), (250, 0), (400, 2)])
def test_true_boxes_count_exactly_once(true_boxes, frame, stage_error):
    """Among them are touching grains, and grains wider than the overlap."""
    rng, views, identities = np.random.default_rng(1), [], []
    for corner in itertools.product(range(-20, 1600, int(0.9 * frame)), repeat=2):
        low = np.tile(corner, 2)
        seen = true_boxes.clip(low, low + frame)
        shown = np.flatnonzero(box_areas(seen) > 0.1 * box_areas(true_boxes))
        error = np.tile(rng.uniform(-stage_error, stage_error, 2), 2)
        views.append(View(low + np.array((0, 0, frame, frame)) + error, seen[shown] + error, np.ones(len(shown)), 2))
        identities.append(shown)
    counted = np.concatenate([shown[kept] for shown, kept in zip(identities, counted_once(views), strict=True)])
    assert sum(map(len, identities)) > 1.2 * len(true_boxes)
    assert sorted(counted) == list(range(len(true_boxes)))


def test_a_sure_fragment_yields_to_the_whole_grain():
    left = View(np.array([0, 0, 100, 100]), np.array([[88, 40, 100, 60]]), np.array([0.9]), 2)
    right = View(np.array([80, 0, 180, 100]), np.array([[88, 40, 110, 60]]), np.array([0.5]), 2)
    assert [kept.tolist() for kept in counted_once([left, right])] == [[False], [True]]


def cut_scan(folder, draw, name):
    discs = draw.scatter(840, 560)
    whole = draw.paint(discs, 840, 560)
    for x, y in CORNERS:
        draw.save(folder / name(x, y), whole[y : y + 200, x : x + 300])
    return Counter(kind for kind, *_ in discs)


@pytest.mark.parametrize(
    "name",
    [
        lambda x, y: f"core 1 x{x / 2 + 5600:g} y{y / 2 + 10250:g}.png",
        lambda x, y: f"S0_X{x}_Y{y}.png",
        lambda x, y: f"img{x + y // 10:04d} x{-x / 2.2} y{900 - y / 2.2}.png",
        lambda x, y: f"x{y // 180}y{x // 270}/z1.png",
    ],
    ids=["micrometres", "pixels", "mirrored, at another scale", "turned grid indices"],
)
def test_overlapping_fields_are_placed_by_their_names(model, tmp_path, draw, name):
    truth = cut_scan(tmp_path / "scans" / "s", draw, name)
    result = count(model, tmp_path / "scans", tmp_path / "out")
    assert Counter(result.grains["taxon"]) == truth
    assert set(result.table("images.csv")["position"]) == {"measured"}
    assert len(list(result.folder.glob("crops/*/*/*"))) == truth.total()


def test_overlapping_fields_are_placed_by_a_table(model, tmp_path, draw):
    truth = cut_scan(tmp_path / "scans" / "s", draw, lambda x, y: f"{x + y // 10}.png")
    assert len(count(model, tmp_path / "scans", tmp_path / "unplaced", pictures=False).grains) > 1.2 * truth.total()
    rows = "".join(f"{x + y // 10};{x / 2000};{y / 2000}\n".replace(".", ",") for x, y in CORNERS)
    (tmp_path / "scans" / "s" / "positions.csv").write_text("File;Stage X (mm);Stage Y (mm)\n" + rows)
    assert Counter(count(model, tmp_path / "scans", tmp_path / "out", pictures=False).grains["taxon"]) == truth
    later = count(model, tmp_path / "scans", tmp_path / "unplaced", pictures=False)
    assert (Counter(later.grains["taxon"]), set(later.table("images.csv")["position"])) == (truth, {"measured"})


def test_fields_that_do_not_overlap_lose_nothing(model, tmp_path, draw):
    total = 0
    for seed, (x, y) in enumerate(CORNERS):
        discs = draw.scatter(300, 200, seed)
        draw.save(tmp_path / "scans" / f"x{x // 270} y{y // 180}.png", draw.paint(discs, seed=seed))
        total += len(discs)
    result = count(model, tmp_path / "scans", tmp_path / "out", pictures=False)
    assert len(result.grains) == total and "show no overlap" in result.record.notes[-1]


def test_blank_pictures_leave_the_stated_scale():
    placement = place_fields(np.array(CORNERS) / 2, np.array([300, 200]), 2, lambda *_: None, np.zeros(9))
    assert placement.basis == "stated" and placement.corners == pytest.approx(np.array(CORNERS))


def test_two_slides_in_one_folder_are_kept_apart(tmp_path):
    scans = [Scan("s", (f"s/slide{slide}_{slide}{x}_x{x} y0.jpg",)) for slide in (1, 2) for x in (0, 400)]
    slides = [position.slide for position in find_positions(scans, [], tmp_path).values()]
    assert slides[0] == slides[1] != slides[2] == slides[3]


@pytest.mark.parametrize(
    ("table", "message"),
    [("image,x,y\nb,1,2", "names none"), ("image,x,y\na,1,2\na.jpg,3,4", "two positions"), ("image,x\na,1", "'y'")],
)
def test_a_wrong_table_of_positions_is_refused(tmp_path, table, message):
    (tmp_path / "p.csv").write_text(table)
    with pytest.raises(UserError, match=message):
        find_positions([Scan("s", ("s/a.jpg",))], [tmp_path / "p.csv"], tmp_path)


def test_a_slide_is_streamed_and_counted_once(model, tmp_path, draw, monkeypatch):
    monkeypatch.setattr("pollen_lab.imaging.slides.WHOLE_PIXELS", 100_000)
    monkeypatch.setattr("pollen_lab.counting.scans.REGION_PIXELS", 250_000)
    discs = draw.scatter(1100, 700)
    picture = draw.paint(discs, 1100, 700)
    with tifffile.TiffWriter(tmp_path / "slide.tif") as writer:
        writer.write(picture, tile=(128, 128), compression="zlib")
        writer.write(picture[::4, ::4], tile=(128, 128), subfiletype=1)
    result = count(model, tmp_path / "slide.tif", tmp_path / "out")
    found = result.grains.assign(x=result.grains["x1"] + 14, y=result.grains["y1"] + 14)[["taxon", "x", "y"]]
    assert sorted(found.itertuples(index=False, name=None)) == sorted(discs)
    assert len(list(result.folder.glob("overviews/*"))) == 6
    assert len((result.folder / "labels" / "yolo" / "slide.txt").read_text().splitlines()) == len(discs)
