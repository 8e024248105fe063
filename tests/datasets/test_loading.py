import json
import shutil

import numpy as np
import pytest
from PIL import Image

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.datasets.loading import load_dataset

BOX = [10, 20, 50, 40]  # on an image of 100×80
LINE = "0 0.3 0.375 0.4 0.25\n"
NAMES = "names: [Pinus, Betula]\n"


def coco(*names, categories=((1, "Pinus"),), category=1, **annotation):
    return {
        "images": [{"id": i, "file_name": name, "width": 100, "height": 80} for i, name in enumerate(names)],
        "categories": [{"id": identity, "name": name} for identity, name in categories],
        "annotations": [
            {"image_id": i, "category_id": category, "bbox": [10, 20, 40, 20], **annotation} for i in range(len(names))
        ],
    }


def voc(*boxes, size=(100, 80)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(f"<object><name>Pinus</name><bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes)
    return "<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>".format(*size, objects)


def shape(label="Pinus", kind="rectangle", points=((50, 20), (10, 40))):
    return {"label": label, "shape_type": kind, "points": points}


def labelme(*shapes):
    return {"shapes": shapes, "imagePath": "..\\gone\\old name.jpg"}


@pytest.fixture
def load(tmp_path):
    """Writes images (a string of names) and label files (name -> text or JSON), and loads the folder."""

    def write_and_load(images, files, part="", **options):
        for name in [*images.split(), *files]:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in images.split():
            Image.new("RGB", (100, 80), "white").save(tmp_path / name)
        for name, content in files.items():
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return load_dataset(tmp_path / part, **options)

    return write_and_load


def members(dataset):
    return {split: "".join(field.path.stem for field in fields) for split, fields in dataset.splits.items()}


def kinds(dataset):
    return sorted(problem.kind for problem in dataset.problems)


LAYOUTS = {
    "yolo images first": (
        "images/train/a.jpg images/val/b.JPG",
        {
            "labels/train/a.txt": LINE,
            "labels/val/b.txt": LINE,
            "x.yml": "path: /gone/set\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: Pinus\n",
        },
    ),
    "roboflow": (
        "train/images/a.jpg valid/images/b.jpg",
        {
            "train/labels/a.txt": LINE,
            "valid/labels/b.txt": LINE,
            "v2.yaml": "train: ../train/images\nval: ../valid/images\n" + NAMES,
        },
    ),
    "yolo with its own folder names": (
        "one/a.jpg two/b.jpg",
        {"one/a.txt": LINE, "two/b.txt": LINE, "data.yaml": "train: [C:\\set\\one]\nval: two\n" + NAMES},
    ),
    "yolo without yaml": (
        "Training/a.png VALIDATION/b.png",
        {"Training/a.txt": LINE, "VALIDATION/b.txt": LINE, "classes.txt": "Pinus\r\n\r\n"},
    ),
    "darknet": (
        "obj/a.jpg obj/b.jpg",
        {"obj/a.txt": LINE, "obj/b.txt": LINE, "obj.names": "Pinus", "train.txt": "x/obj/a.jpg", "valid.txt": "b.jpg"},
    ),
    "yolo lists": (
        "images/a.jpg images/b.jpg",
        {
            "labels/a.txt": LINE,
            "labels/b.txt": LINE,
            "1.txt": "./images/a.jpg",
            "2.txt": "./images/b.jpg",
            "data.yaml": "train: 1.txt\nval: 2.txt\n" + NAMES,
        },
    ),
    "coco with other ids in each split": (
        "train/a.jpg valid/b.jpg",
        {
            "train/_annotations.coco.json": coco("a.jpg", categories=[(0, "pollen"), (7, "Pinus")], category=7),
            "valid/_annotations.coco.json": coco("b.jpg", categories=[(0, "Pinus"), (7, "Picea")], category="0"),
        },
    ),
    "coco instances": (
        "train2017/a.jpg val2017/b.jpg",
        {"annotations/instances_train2017.json": coco("a.jpg"), "annotations/instances_val2017.json": coco("b.jpg")},
    ),
    "coco with shared images": ("img/a.jpg img/b.jpg", {"train.json": coco("a.jpg"), "val.json": coco("D:\\x\\b.jpg")}),
    "coco in one file": ("train/a.jpg val/b.jpg", {"result.json": coco("train/a.jpg", "val/b.jpg")}),
    "voc": (
        "JPEGImages/a.jpg JPEGImages/b.jpg",
        {
            "Annotations/a.xml": voc(BOX),
            "Annotations/b.xml": voc(BOX, size=(0, 0)),
            "ImageSets/Main/trainval.txt": "a\nb\n",
            "ImageSets/Main/val.txt": "b\n",
        },
    ),
    "voc beside images": ("train/a.jpg val/b.jpg", {"train/a.xml": voc(BOX), "val/b.XML": voc(BOX)}),
    "labelme": (
        "train/a.tif val/b.jpg",
        {"train/a.json": labelme(shape()), "val/b.json": labelme(shape()), "val/b.json.bak": "{", "val/._b.json": "{"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_fields(load, layout):
    dataset = load(*LAYOUTS[layout])
    assert members(dataset) == {"train": "a", "val": "b"}
    assert dataset.problems == []
    for field in dataset.fields:
        assert (field.width, field.height) == (100, 80)
        assert field.grains.boxes.tolist() == [BOX]
        assert dataset.taxa[field.grains.labels[0]] == "Pinus"
    assert "pollen" not in dataset.taxa


def test_a_split_folder_or_a_file_can_be_given(load):
    assert load(*LAYOUTS["roboflow"], part="valid").taxa == ["Pinus", "Betula"]
    assert members(load("", {}, part="v2.yaml")) == {"train": "a", "val": "b"}
    assert members(load(*LAYOUTS["coco instances"], part="annotations/instances_val2017.json"))["val"] == "b"


def test_a_missing_split_is_not_filled_with_other_images(load):
    images, files = LAYOUTS["yolo images first"]
    dataset = load(images, {**files, "x.yml": "train: images/train\nval: images/val\ntest: test/images\n" + NAMES})
    assert (members(dataset), kinds(dataset)) == ({"train": "a", "val": "b"}, ["missing_split"])


def test_train_and_val_naming_one_folder_is_no_split(load):
    dataset = load("images/a.jpg", {"labels/a.txt": LINE, "data.yaml": "train: images\nval: images\n" + NAMES})
    assert (members(dataset), kinds(dataset)) == ({"all": "a"}, ["shared_image"])


def test_an_image_in_two_lists_is_not_trained_on(load):
    images, files = LAYOUTS["darknet"]
    dataset = load(images, {**files, "train.txt": "a.jpg\nb.jpg"})
    assert (members(dataset), kinds(dataset)) == ({"train": "a", "val": "b"}, ["shared_image"])


def test_boxes_are_mended_and_counted(load):
    dataset = load("a.jpg", {"a.xml": voc([50, 40, 10, 20], [5, 5, 5, 9], [90, 70, 120, 80], [200, 0, 210, 9], BOX)})
    assert dataset.fields[0].grains.boxes.tolist() == [BOX, [90, 70, 100, 80]]
    assert kinds(dataset) == ["clipped_box", "empty_box", "empty_box", "repeated_box", "reversed_box"]


def test_a_box_a_hair_over_the_edge_is_kept(load):
    dataset = load("a.jpg", {"a.txt": "0 0.5 0.5 1.00000002 1", "classes.txt": "Pinus"})
    assert (dataset.fields[0].grains.boxes.tolist(), kinds(dataset)) == ([[0, 0, 100, 80]], ["clipped_box"])


def test_an_empty_label_file_is_a_negative_and_a_missing_one_is_not(load):
    dataset = load("a.jpg b.jpg c.jpg", {"a.txt": LINE, "b.txt": "", "d.txt": LINE, "classes.txt": "Pinus"})
    assert [len(field.grains) for field in dataset.fields] == [1, 0]
    assert {p.kind: p.file for p in dataset.problems} == {"unlabelled": "c.jpg", "missing_image": "d.txt"}


@pytest.mark.parametrize(
    ("suffix", "good", "bad", "cause"),
    [
        ("txt", LINE, LINE + "0 0.5 0.5 0.1", "Line 2: 4 values"),
        ("txt", LINE, "5 0.5 0.5 0.1 0.1", "class 5"),
        ("txt", LINE, "0 30 30 40 20", "fractions"),
        ("txt", LINE, "0 nan 0.5 0.1 0.1", "'nan' is not a number"),
        ("xml", voc(BOX), voc(BOX)[:-20], "line 1"),
        ("xml", voc(BOX), voc([5, 5, 5, 5]), "No box is usable"),
        ("json", labelme(shape()), "{", "not valid JSON"),
        ("json", labelme(shape()), labelme(shape(kind="point", points=[[1, 1]])), "gives no box"),
        ("json", labelme(shape()), labelme(shape(" ")), "no class name"),
    ],
)
def test_a_bad_label_file_is_no_negative(load, suffix, good, bad, cause):
    dataset = load("a.jpg b.jpg", {f"a.{suffix}": good, f"b.{suffix}": bad, "classes.txt": "Pinus"})
    assert members(dataset) == {"all": "a"}
    assert (dataset.problems[-1].kind, dataset.problems[-1].file) == ("bad_label", f"b.{suffix}")
    assert cause in dataset.problems[-1].message


def test_a_bad_coco_annotation_costs_only_its_image(load):
    content = coco("a.jpg", "b.jpg", "c.jpg")
    content["annotations"][1]["category_id"] = 9
    dataset = load("a.jpg b.jpg", {"set.json": {**content, "info": {"synthetic": True, "um_per_px": 0.5}}})
    assert (members(dataset), kinds(dataset)) == ({"all": "a"}, ["bad_label", "missing_image"])
    assert (dataset.synthetic, dataset.um_per_px) == (True, 0.5)


def test_a_truncated_image_is_left_out_and_untouched(load, tmp_path):
    load("a.jpg b.jpg", {"a.xml": voc(BOX), "b.xml": voc(BOX)})
    cut = (tmp_path / "b.jpg").read_bytes()[:-40]
    (tmp_path / "b.jpg").write_bytes(cut)
    dataset = load_dataset(tmp_path)
    assert members(dataset) == {"all": "a"}
    assert [(problem.kind, problem.file) for problem in dataset.problems] == [("damaged_image", "b.jpg")]
    assert (tmp_path / "b.jpg").read_bytes() == cut and len(list(tmp_path.iterdir())) == 4


def test_spellings_of_a_taxon_are_merged(load):
    names = ["pinus ", "Pinus", "PINUS", "Pinus", "betula"]
    shapes = [shape(name, points=[[0, 0], [9, 9 + index]]) for index, name in enumerate(names)]
    dataset = load("a.jpg", {"a.json": labelme(*shapes)})
    assert dataset.taxa == ["betula", "Pinus"]
    assert dataset.fields[0].grains.labels.tolist() == [1, 1, 1, 1, 0]


TRIANGLE = [[10, 20], [50, 20], [30, 40]]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "0 0.1 0.25 0.5 0.25 0.3 0.5"},
        {"set.json": coco("a.jpg", segmentation=[[10, 20, 50, 20, 30, 40]], bbox=[])},
        {"a.json": labelme(shape(points=[[1, 1], [1, 1]]), shape(kind="polygon", points=TRIANGLE))},
    ],
)
def test_polygons_give_a_box_and_an_outline(load, files):
    (field,) = load("a.jpg", files).fields
    assert field.grains.boxes.tolist() == [BOX]
    assert {index: outline.tolist() for index, outline in field.outlines.items()} == {0: TRIANGLE}


def test_a_circle_gives_its_bounding_box(load):
    (field,) = load("a.jpg", {"a.json": labelme(shape(kind="circle", points=[[30, 30], [36, 38]]))}).fields
    assert field.grains.boxes.tolist() == [[20, 20, 40, 40]]


@pytest.mark.parametrize(
    ("label", "problems"), [(voc([40, 10, 60, 50], size=(80, 100)), []), (voc(BOX), ["size_mismatch"])]
)
def test_boxes_follow_exif_rotation(load, tmp_path, label, problems):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (100, 80)).save(tmp_path / "a.jpg", exif=exif)
    dataset = load("", {"a.xml": label})
    assert (dataset.fields[0].grains.boxes.tolist(), kinds(dataset)) == ([[40, 10, 60, 50]], problems)


def test_labels_for_another_size_are_scaled_or_left_out(load):
    dataset = load("a.jpg b.jpg", {"a.xml": voc(np.multiply(BOX, 2), size=(200, 160)), "b.xml": voc(BOX, size=(99, 9))})
    assert [field.grains.boxes.tolist() for field in dataset.fields] == [[BOX]]
    assert kinds(dataset) == ["size_mismatch"] * 2


@pytest.mark.parametrize(
    "files",
    [
        {"A/1.json": labelme(shape()), "A/2.json": labelme(shape())},
        {"Annotations/A/1.xml": voc(BOX), "Annotations/A/2.xml": voc(BOX)},
        {"set.json": coco("A/1.jpg", "A/2.jpg")},
        {"A/1.txt": LINE, "A/2.txt": LINE, "classes.txt": "Pinus"},
    ],
)
def test_labels_never_go_to_another_samples_image(load, files):
    dataset = load("A/1.jpg B/1.jpg B/2.jpg", files)
    assert [dataset.name(field.path) for field in dataset.fields] == ["A/1.jpg"]
    assert kinds(dataset) == ["missing_image", "unlabelled", "unlabelled"]


@pytest.mark.parametrize(
    ("group", "expected"),
    [(None, ["s1_a", "s1_a", "B/s2_a.jpg"]), ("folder", ["A", "A", "B"]), (r"/(s\d)_", ["s1", "s1", "s2"])],
)
def test_groups(load, group, expected):
    names = ["A/s1_a.rf.1.jpg", "A/s1_a.rf.2.jpg", "B/s2_a.jpg"]
    assert [field.group for field in load(" ".join(names), {"x.json": coco(*names)}, group=group).fields] == expected


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "1 images and no labels.*YOLO.*COCO.*VOC.*LabelMe"),
        ({}, {"part": "nowhere"}, "does not exist"),
        ({"set.json": "{"}, {}, "set.json.*not valid JSON"),
        ({"a.txt": LINE, "data.yaml": "names: [Pinus"}, {}, "data.yaml is not valid YAML"),
        ({"a.txt": LINE, "classes.txt": "Pinus", "b/classes.txt": "Picea"}, {}, "number the classes differently"),
        ({"a.txt": LINE}, {"group": "("}, "no regular expression"),
        ({"a.txt": LINE}, {"group": "slide"}, "finds no name in a.jpg"),
    ],
)
def test_mistakes_are_explained(load, files, options, message):
    with pytest.raises(UserError, match=message):
        load("a.jpg", files, **options)


def test_fingerprint_follows_content_and_not_place(load, tmp_path, tmp_path_factory):
    original = fingerprint(load(*LAYOUTS["darknet"]))
    assert fingerprint(load_dataset(shutil.copytree(tmp_path, tmp_path_factory.mktemp("moved") / "x"))) == original
    seen = {original}
    for change in ({"obj/a.txt": ""}, {"obj.names": "Picea"}, {"train.txt": "b.jpg", "valid.txt": "a.jpg"}):
        seen.add(fingerprint(load("", change)))
    Image.new("RGB", (100, 80), "grey").save(tmp_path / "obj/a.jpg")
    assert len({*seen, fingerprint(load_dataset(tmp_path))}) == 5


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "sizes", "problems"),
    [
        ("maize", {"train": 1000, "val": 75}, ["missing_split", *["unlabelled"] * 50]),
        ("bccd", {"train": 205, "val": 87}, ["empty_box"] * 2),
        ("polen23_fields", {"train": 320, "val": 80}, []),
        ("tofsi_fields", {"all": 2}, []),
    ],
)
def test_real_sets_load_as_they_are(real_data, name, sizes, problems):
    dataset = load_dataset(real_data / name)
    assert ({split: len(fields) for split, fields in dataset.splits.items()}, kinds(dataset)) == (sizes, problems)
