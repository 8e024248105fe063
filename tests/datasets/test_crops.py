import json

import cv2
import numpy as np
import pytest
from PIL import Image

from pollen_lab.core.detections import box_iou
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.composing import composed_fields
from pollen_lab.datasets.crops import grain_outline, with_grain_boxes
from pollen_lab.datasets.cutouts import Canvas, Cutout
from pollen_lab.datasets.debris import share_debris
from pollen_lab.datasets.formats.folder import Folder
from pollen_lab.datasets.loading import load_dataset, read_labels
from pollen_lab.datasets.splits import training_splits
from pollen_lab.imaging.reading import read_image

SLIDE = (150, 170, 220)
GROUND = (220, 200, 180)
RADIUS = 24


def load_crops(root, group=None):
    return load_dataset(root, group, crops=True)


def is_crop_folder(root):
    return read_labels(Folder(root)).format == "crops"


def crop(size=(80, 80), centre=None, slide=SLIDE, fill=(90, 60, 30), wall=None, seed=0):
    """A round grain, with specks that tell it from every other."""
    random = np.random.default_rng(seed)
    x, y = centre or (size[0] // 2, size[1] // 2)
    image = np.full((size[1], size[0], 3), slide, np.uint8)
    cv2.circle(image, (x, y), RADIUS, wall or fill, -1)
    cv2.circle(image, (x, y), RADIUS - 3, fill, -1)
    for speck in random.integers(-12, 12, (4, 2)):
        cv2.circle(image, (speck + np.array([x, y])).tolist(), 2, (0, 0, 0), -1)
    return (image + random.normal(0, 1, image.shape)).clip(0, 255).astype(np.uint8)


def ground(seed, size=(300, 240)):
    image = np.full((size[1], size[0], 3), GROUND, np.uint8)
    for speck in np.random.default_rng(seed).integers(0, size, (12, 2)):
        cv2.circle(image, speck.tolist(), 3, (170, 150, 130), -1)
    return image


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def fill(root, *folders, count=3, size=lambda number: (80, 80)):
    for place, folder in enumerate(folders):
        for number in range(place * count, (place + 1) * count):
            save(root / folder / f"s{number % count}_{number}.png", crop(size(number), seed=number))
    return root


def contents(folder):
    return {file.parent.name: json.loads(file.read_text()) for file in folder.glob("*/*.json")}


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (["Pinus", "Betula", "DEBRIS"], ["all"]),
        (["export/Pinus/slide 1", "export/Betula", "export/Backgrounds"], ["all"]),
        (["Train/Pinus", "valid/pinus", "Train/Betula", "valid/non-pollen"], ["train", "val"]),
        (["Pinus/train", "Betula/test", "nonpollen/train", "background/test"], ["train", "test"]),
    ],
)
def test_folders_name_taxa_and_splits(tmp_path, folders, splits):
    fill(tmp_path, *folders, size=lambda number: (90, 70))
    (tmp_path / "README.txt").write_text("Reference slides, 2019\n")
    assert is_crop_folder(tmp_path)
    data = load_dataset(tmp_path)
    assert (data.format, data.taxa, list(data.splits)) == ("crops", ["Betula", "Nonpollen", "Pinus"], splits)
    assert [field.grains.boxes.tolist() for field in data.fields] == [[[0, 0, 90, 70]]] * 3 * len(folders)


@pytest.mark.parametrize(
    ("size", "clear"),
    [
        (lambda number: (210 + number, 230 - number), True),
        (lambda number: (256, 256), False),
        (lambda number: (256 if number % 3 else 60 + number, 256 if number < 3 else 70 + number), False),
        (lambda number: (900 + number, 90 + number), False),
    ],
    ids=["cut to each grain", "tiles", "tiles with edges", "large"],
)
def test_scans_in_a_folder_per_sample_are_crops_only_if_the_user_says_so(tmp_path, size, clear):
    fill(tmp_path, "10 cm", "20 cm", size=size)
    assert is_crop_folder(tmp_path) == clear
    assert len(load_crops(tmp_path).fields) == 6
    with pytest.raises(UserError, match=r"data\.crops=true"):
        load_dataset(tmp_path, crops=False if clear else None)


@pytest.mark.parametrize("label", ["0 .5 .5 .5 .5", "0 .5 .5 half"])
def test_labelled_images_are_no_crops_even_if_the_labels_are_broken(tmp_path, label):
    for image in list(fill(tmp_path, "a", "b").rglob("*.png")):
        image.with_suffix(".txt").write_text(label)
    assert not is_crop_folder(tmp_path)


def test_a_group_that_is_the_taxon_is_refused(tmp_path):
    fill(tmp_path, "Pinus", "Betula")
    assert {field.group for field in load_crops(tmp_path, r"(s\d)_").fields} == {"s0", "s1", "s2"}
    with pytest.raises(UserError, match="all crops of a taxon"):
        load_crops(tmp_path, "folder")


def test_check_reports_on_crops(cli, tmp_path, capsys):
    fill(tmp_path, "Pinus", "Betula", size=lambda number: (224, 224))
    (tmp_path / "Pinus/cut.png").write_bytes(b"\x89PNG")
    save(tmp_path / "stray.png", crop())
    assert cli("check", tmp_path) == 2
    assert cli("check", tmp_path, "--crops", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert result["classes"] == {"Betula": 3, "Pinus": 3}
    assert [problem["kind"] for problem in result["problems"]] == ["damaged_image", "unlabelled"]


@pytest.mark.parametrize(
    ("size", "centre", "look"),
    [
        ((50, 50), (25, 25), {}),
        ((170, 130), (85, 65), {}),
        ((110, 90), (35, 52), {}),
        ((80, 80), (40, 40), {"fill": SLIDE, "wall": (130, 150, 195)}),
        ((80, 80), (40, 40), {"slide": (5, 5, 5), "fill": (60, 200, 90)}),
    ],
    ids=["tight", "loose", "off centre", "pale", "dark field"],
)
@pytest.mark.parametrize("tight", [False, True])
def test_the_outline_follows_the_wall(size, centre, look, tight):
    outline = grain_outline(crop(size, centre, **look), tight)
    assert np.linalg.norm(outline - centre - 0.5, axis=1) == pytest.approx(RADIUS + 0.5, abs=2)


def test_touching_debris_is_cut_off():
    image = crop((110, 110))
    cv2.line(image, (78, 55), (110, 60), (70, 70, 60), 8)
    assert grain_outline(image)[:, 0].max() < 55 + RADIUS + 4


def test_a_tight_outline_leaves_out_pale_debris_all_round():
    image = np.full((110, 110, 3), SLIDE, np.uint8)
    cv2.circle(image, (55, 55), 44, np.multiply(SLIDE, 0.75).tolist(), -1)
    cv2.circle(image, (55, 55), RADIUS, np.multiply(SLIDE, 0.3).tolist(), -1)
    assert np.linalg.norm(grain_outline(image, tight=True) - 55.5, axis=1) == pytest.approx(RADIUS + 0.5, abs=2)


@pytest.mark.parametrize("size", [(60, 40), (1, 1), (300, 2)])
def test_a_blank_crop_gives_the_inscribed_ellipse(size):
    outline = grain_outline(np.full((size[1], size[0], 3), 200, np.uint8))
    assert np.linalg.norm(outline / size * 2 - 1, axis=1) == pytest.approx(1, abs=1e-5)


def test_boxes_are_narrowed_to_the_grain(tmp_path):
    data = with_grain_boxes(load_crops(fill(tmp_path, "Betula", "Pinus", count=1)))
    assert [field.grains.labels.tolist() for field in data.fields] == [[0], [1]]
    assert data.fields[1].grains.boxes[0] == pytest.approx([16, 16, 65, 65], abs=1.5)


def test_a_laid_grain_lies_under_its_outline_and_brings_no_tint():
    image = np.full((70, 110, 3), SLIDE, np.uint8)
    cv2.fillPoly(image, [np.array([[25, 15], [90, 25], [80, 55], [30, 50]])], np.multiply(SLIDE, 0.4).tolist())
    cutout, cut = Cutout.of(image, 0.8), 0
    for seed in range(12):
        canvas = Canvas(np.full((100, 100, 3), GROUND, np.uint8), np.random.default_rng(seed))
        outline = canvas.lay(cutout)
        light = canvas.image / GROUND
        y, x = np.nonzero(light[..., 1] < 0.7)
        assert [*outline.min(0), *outline.max(0)] == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=2)
        near = cv2.dilate((light[..., 1] < 0.7).astype(np.uint8), np.ones((5, 5), np.uint8))
        assert light[near == 0] == pytest.approx(1, abs=0.02)
        assert np.median(light[y, x], axis=0) == pytest.approx(0.4, abs=0.03)
        cut += outline.min() == 0 or outline.max() == 100
    assert 0 < cut < 12


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    return training_splits(load_crops(fill(tmp_path_factory.mktemp("crops"), "Betula", "Pinus", count=4)), seed=0)


@pytest.fixture(scope="module")
def backgrounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backgrounds")
    for seed in range(3):
        save(folder / f"{seed}.png", ground(seed))
    return folder


def test_composed_fields_keep_splits_taxa_and_sizes(crops, backgrounds):
    folder = composed_fields(crops, backgrounds, 1.5, 10, seed=0)
    data, coco = load_dataset(folder), contents(folder)
    assert (data.composited, data.taxa, data.problems, len(data.fields)) == (True, crops.taxa, [], 10)
    for name, split in crops.splits.items():
        laid = {(grain["source_grain"], grain["category_id"] - 1) for grain in coco[name]["annotations"]}
        assert laid == {(crops.name(field.path), field.grains.labels[0]) for field in split}
    train, val = ({image["source_background"] for image in coco[name]["images"]} for name in ("train", "val"))
    assert (len(train), len(val), train & val) == (2, 1, set())
    sizes = np.concatenate([field.grains.sizes for field in data.fields])
    assert sizes.max(1) == pytest.approx(1.5 * 2 * (RADIUS + 0.5), abs=4)
    overlaps = [np.triu(box_iou(field.grains.boxes, field.grains.boxes), 1).max() for field in data.fields]
    assert 0 < max(overlaps) < 0.3
    with pytest.raises(UserError, match="is composited"):
        training_splits(data, seed=0, fold=0)


def test_the_cache_follows_contents_and_settings(crops, tmp_path):
    save(tmp_path / "a.png", ground(0))
    first = composed_fields(crops, tmp_path, 1, 2, seed=0)
    assert composed_fields(crops, tmp_path, 1.0, 2, seed=0) == first != composed_fields(crops, tmp_path, 1, 2, seed=1)
    save(tmp_path / "a.png", ground(1))
    assert composed_fields(crops, tmp_path, 1, 2, seed=0) != first


def test_a_lone_background_is_cut_in_parts_and_its_copy_is_passed_over(crops, tmp_path):
    image = ground(0, (256, 220))
    image[..., 2] = np.arange(256)  # tells the column
    save(tmp_path / "a.png", image)
    save(tmp_path / "mirrored.png", image[:, ::-1])
    shared = share_debris(crops, sorted(tmp_path.iterdir()), 1, {"train": 0.8, "val": 0.2}, np.random.default_rng(0))
    (train,), (val,) = shared.values()
    assert [*train.pixels()[0, :, 2], *val.pixels()[0, :, 2]] == list(range(256))


@pytest.mark.parametrize("size", [(300, 240), (60, 60)], ids=["fields", "crops"])
def test_nonpollen_images_serve_as_backgrounds_in_their_own_splits(tmp_path, size):
    fill(tmp_path, "train/Pinus", "val/Pinus", count=1)
    for seed, split in enumerate(["train", "val"]):
        save(tmp_path / split / "debris" / f"{split}.png", ground(seed, size))
    folder = composed_fields(load_crops(tmp_path), None, 0.5, 2, seed=0)
    data = load_dataset(folder)
    assert data.taxa == ["Pinus"]
    assert all(coco["images"][0]["source_background"] == f"{name}.png" for name, coco in contents(folder).items())
    assert np.median(read_image(data.fields[0].path), axis=(0, 1)) == pytest.approx(GROUND, abs=3)


def test_mistakes_say_what_to_give(crops, backgrounds, tmp_path):
    (tmp_path / "empty.png").touch()
    for folder, scale, message in [
        (None, 1, "only crops.*data.backgrounds"),
        (tmp_path / "gone", 1, "does not exist"),
        (tmp_path, 1, "can be read"),
        (crops.root, 1, "both a background and a crop"),
        (backgrounds, 0, "data.crop_scale"),
        (backgrounds, 100, "over the limit"),
    ]:
        with pytest.raises(UserError, match=message):
            composed_fields(crops, folder, scale, 4, seed=0)


@pytest.mark.realdata
def test_real_crops_are_told_from_real_scans(real_data):
    names = ["polen23_crops", "birch_crops", "fossil_tiles", "tofsi_fields"]
    assert [is_crop_folder(real_data / name) for name in names] == [True, True, False, False]
