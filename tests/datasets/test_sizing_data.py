import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.contours import area, coverage
from pollen_lab.datasets.crop_names import NO_SAMPLES, grouped_by_sample, site_of
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.datasets.outlined import load_outlines
from pollen_lab.datasets.selections import as_selection
from pollen_lab.datasets.synthetic.crops import draw_crop

FOLDERS = ("suitable", "unsuitable")


def grouped(paths):
    fields = [Field(Path("/d", p), 9, 9, Detections.of([0, 0, 9, 9], ["unsuitable" in p]), {}, p) for p in paths]
    return grouped_by_sample(Dataset(Path("/d"), "crops", list(FOLDERS), {"all": fields}, []))


def test_tofsi_names_give_one_sample_whatever_the_case_the_microscope_and_the_confidence():
    names = [
        "suitable/51-LiBPA 13.20-13.21 x3200 y6750-3.jpg",
        "unsuitable/9-LiBPa 13.20-13.21 Axioskop 40 Greifswald 0.63 Adapter x1200 y250-0 - Kopie.jpg",
        "suitable/99-KM23B 600-700 45-46 Axioskop 40 Greifswald 0.63 Adapter x0 y5250-0.jpg",
    ]
    samples = [field.group for field in grouped(names).fields]
    assert samples == ["LiBPA 13.20-13.21", "LiBPA 13.20-13.21", "KM23B 600-700 45-46"]
    assert list(map(site_of, samples)) == ["LiBPA", "LiBPA", "KM23B"]


@pytest.mark.parametrize("samples", [3, 6])
@pytest.mark.parametrize(
    "form",
    [
        "{folder}/S{sample}/{number}.png",
        "S{sample}/{folder}/img{number}.png",
        "{folder}/S{sample}_{number}.png",
        "{folder}/lake {sample}0cm-{number}.png",
        "{folder}/{folder}_core_{sample}_{number}.png",
    ],
)
def test_other_labs_samples_are_found(form, samples):
    rows = [(folder, sample, number) for folder in FOLDERS for sample in range(samples) for number in range(4)]
    data = grouped([form.format(folder=folder, sample=sample, number=number) for folder, sample, number in rows])
    pairs = {(sample, field.group) for (_, sample, _), field in zip(rows, data.fields, strict=True)}
    assert len(pairs) == len({group for _, group in pairs}) == samples and not data.problems


def test_names_without_samples_are_reported():
    data = grouped([f"{folder}/{folder}_{number}.png" for folder in FOLDERS for number in range(9)])
    assert [problem.kind for problem in data.problems] == [NO_SAMPLES]


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **options)


def test_a_crop_in_both_folders_is_left_out(tmp_path):
    for name, shade in {
        "Suitable/a": 1,
        "Suitable/b": 2,
        "not_suitable/a": 1,
        "not_suitable/b": 3,
        "unsure/c": 4,
    }.items():
        save(tmp_path / f"{name}.png", np.full((8, 8), shade))
    data = as_selection(load_dataset(tmp_path, crops=True))
    assert {data.name(f.path): f.grains.labels[0] for f in data.fields} == {
        "Suitable/b.png": 0,
        "not_suitable/b.png": 1,
    }
    assert sorted(problem.kind for problem in data.problems) == ["contradiction", "contradiction", "unlabelled"]
    (tmp_path / "Suitable").rename(tmp_path / "good")
    with pytest.raises(UserError, match="no images in a folder called 'suitable'"):
        as_selection(load_dataset(tmp_path, crops=True))


def disc(x, y, radius):
    rows, columns = np.indices((90, 120)) + 0.5
    return np.hypot(columns - x, rows - y) < radius


@pytest.mark.parametrize(
    ("image", "mask", "values"),
    [
        ("images/a.jpg", "masks/a.png", (0, 255)),
        ("a.png", "a_mask.png", (0, 1)),
        ("Images/s/a.tif", "Labels/s/a.tif.png", (255, 0)),
        ("a.png", "masks/a.jpg", (0, 255)),
    ],
)
def test_masks_become_outlines(tmp_path, image, mask, values):
    save(tmp_path / image, np.zeros((90, 120)))
    save(tmp_path / mask, np.take(values, disc(50, 40, 30).astype(int)))
    (field,) = load_outlines(tmp_path).fields
    assert field.path == tmp_path / image and field.grains.boxes[0] == pytest.approx([20, 10, 80, 70], abs=0.3)
    assert area(field.outlines[0]) == pytest.approx(np.pi * 30**2, rel=0.005)


def test_touching_grains_of_two_values_stay_two(tmp_path):
    save(tmp_path / "a.png", np.zeros((90, 120)))
    save(tmp_path / "a_mask.png", np.maximum(disc(35, 45, 25), 2 * disc(82, 45, 25)))
    assert len(load_outlines(tmp_path).fields[0].outlines) == 2


def test_polygons_are_read_and_boxes_are_no_outlines(tmp_path):
    save(tmp_path / "a.png", np.zeros((90, 120)))
    box = {"label": "Betula", "shape_type": "rectangle", "points": [[60, 5], [90, 40]]}
    triangle = {"label": "Alnus", "shape_type": "polygon", "points": [[5, 5], [45, 5], [5, 45]]}
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [box, triangle]}))
    data = load_outlines(tmp_path)
    assert area(data.fields[0].outlines[0]) == 800 and [problem.kind for problem in data.problems] == ["no_outline"]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [box]}))
    with pytest.raises(UserError, match="has an outline"):
        load_outlines(tmp_path)


def test_a_mistyped_shape_is_named_as_the_reason_for_no_outline(tmp_path):
    save(tmp_path / "a.png", np.zeros((90, 120)))
    triangle = {"label": "Bétula", "shape_type": "polygon", "points": [[5, 5], [45, 5], [5, 45]]}
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [triangle]}))
    assert not load_outlines(tmp_path).problems
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [triangle | {"shape_type": "poligon"}]}))
    with pytest.raises(UserError, match=r"a\.json: The shape_type 'poligon' is unknown"):
        load_outlines(tmp_path)


def test_generated_crops_repeat_and_their_outlines_follow_what_is_drawn():
    steps = []
    for seed in range(40):
        image, outline = draw_crop(np.random.default_rng(seed), 96, np.array([50, 46]), 35)
        assert np.linalg.norm(outline - (50, 46), axis=1).max() == pytest.approx(35, abs=0.1)
        assert coverage(outline, 96).sum() == pytest.approx(area(outline), rel=0.004)
        edges = np.hypot(*np.gradient(image.astype(float), axis=(0, 1))).sum(2)
        rims = [coverage((outline - outline.mean(0)) * size + outline.mean(0), 96) for size in (0.9, 1, 1.1)]
        steps.append([np.average(edges, weights=rim * (1 - rim)) for rim in rims])
    assert (np.argmax(steps, axis=1) == 1).mean() > 0.75
    assert (image == draw_crop(np.random.default_rng(39), 96, np.array([50, 46]), 35)[0]).all()
