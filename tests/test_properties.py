"""What must hold for any boxes, labels and tables. The cases are drawn from a fixed seed."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pollen_lab.core.detections import box_iou
from pollen_lab.core.tables import read_table
from pollen_lab.counting.labels import Labelled, write_labels
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.imaging.header import Header

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
WIDTH, HEIGHT = 90, 60
NAMES = ["=SUM(A1)", "<script>a</script>", "_a_b", "5% $x$", "Größe; x", 'a "b", c', "007", "@home", "no"]


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), spans(WIDTH), spans(HEIGHT))


def painted(box):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


@quick
@given(boxes, boxes)
def test_overlap_is_that_of_the_pixels(first, second):
    shared, either = (painted(first) & painted(second)).sum(), (painted(first) | painted(second)).sum()
    assert box_iou(np.array([first]), np.array([second]))[0, 0] == pytest.approx(shared / either)


@quick
@given(boxes)
def test_a_box_turns_with_its_pixels(box):
    for orientation in range(1, 9):
        header = Header((WIDTH, HEIGHT), orientation)
        rows, columns = np.nonzero(header.upright_planes(painted(box)[None])[0])
        corners = np.sort(header.upright_points(np.reshape(box, (2, 2))), axis=0)
        assert corners.ravel().tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@quick
@given(st.dictionaries(boxes, st.integers(0, len(NAMES) - 1), min_size=1, max_size=6))
def test_labels_come_back_from_each_format_that_we_write(tmp_path_factory, grains):
    root, file = tmp_path_factory.mktemp("labels"), "Größe [1] a=b.PNG"
    write_labels(root, root, [Labelled(file, (WIDTH, HEIGHT), list(map(list, grains)), list(grains.values()))], NAMES)
    (root / "coco").mkdir()
    (root / "coco.json").rename(root / "coco/coco.json")
    for form in ("coco", "labelme", "yolo"):
        Image.new("RGB", (WIDTH, HEIGHT)).save(root / form / file)
        dataset = load_dataset(root / form, warn=False)
        (field,) = dataset.fields
        assert dataset.format == form and field.grains.boxes == pytest.approx(np.array(list(grains)), abs=1e-3)
        assert [dataset.taxa[label] for label in field.grains.labels] == [NAMES[label] for label in grains.values()]


@settings(quick, max_examples=60)
@given(
    rows=st.lists(st.tuples(st.sampled_from(NAMES), st.integers(-(10**7), 10**7)), min_size=1, max_size=6),
    style=st.sampled_from([",.", ";,", ";.", "\t,", "\t."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [["Core 7, 2024"], []], [["Sizes", "", ""]]]),
    case=st.sampled_from([str.lower, str.upper, " {} ".format]),
    below=st.sampled_from([[], [["", "", ""]], [[], ["Total", "1", ""]]]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    tmp_path_factory, rows, style, encoding, ending, above, case, below
):
    text, (separator, mark) = io.StringIO(), style
    body = [[name, f"{value / 100:.2f}".replace(".", mark), ""] for name, value in rows]
    header = list(map(case, ["sample", "depth", "note"]))
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows([*above, header, *body, *below])
    path = tmp_path_factory.getbasetemp() / "any_style.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    table = read_table(path, ["sample", "depth"]).without_totals()
    assert table.text(table.require("sample")) == [name for name, _ in rows]
    assert table.numbers(table.require("depth")).tolist() == [value / 100 for _, value in rows]
