"""Small files that stand for huge ones are refused by name, before they fill the memory."""

import io
import struct
import zipfile

import numpy as np
import openpyxl
import pytest
import tifffile
from PIL import Image

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_json
from pollen_lab.core.tables import grids, read_table
from pollen_lab.core.yaml_files import read_yaml
from pollen_lab.datasets.formats import records
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.imaging.reading import read_image
from pollen_lab.imaging.slides import describe
from pollen_lab.palaeo.counts.table import read_counts

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(22))
ENTITIES = '<!ENTITY e0 "pollen">' + "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(24))


def workbook(path, rows):
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    strings = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        parts = {name: source.read(name).decode() for name in source.namelist()}
        parts["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
        parts["xl/sharedStrings.xml"] = f"<sst {space}><si><t>{'x' * 30_000}</t></si></sst>"
        listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{strings}"/></Types>'
        for name, content in parts.items():
            target.writestr(name, content.replace("</Types>", listed))
    return path


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (" " * 200_000, "unpacks to more than"),
        ('<row r="2000000000"><c><v>1</v></c></row>', "5,000 rows"),
        ("".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(1, 700)), "10,000,000 cells"),
        ('<row><c t="s"><v>0</v></c></row>' * 10, "MB of text"),
    ],
    ids=["padding", "far row", "far column", "one long text again and again"],
)
def test_workbooks(tmp_path, monkeypatch, rows, message):
    monkeypatch.setattr(grids, "MAX_BYTES", 100_000)
    monkeypatch.setattr(grids, "MAX_ROWS", 5000)
    with pytest.raises(UserError, match=message):
        read_table(workbook(tmp_path / "book.xlsx", rows))


def test_rows_are_counted_before_they_are_read_and_empty_ones_at_the_end_are_free(tmp_path):
    (tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * grids.MAX_ROWS)
    with pytest.raises(UserError, match="1,048,576 rows"):
        read_table(tmp_path / "long.csv")
    (tmp_path / "padded.csv").write_text("a,b\n1,2\n" + ",\n" * grids.MAX_ROWS)
    assert read_table(tmp_path / "padded.csv").numbers("b").tolist() == [2]


@pytest.mark.parametrize(
    "text", [ALIASES, "a: &a [*a]", "[" * 5000, "# " * 300_000], ids=["aliases", "loop", "deep", "long"]
)
def test_yaml(tmp_path, text):
    (tmp_path / "data.yaml").write_text(text)
    with pytest.raises(UserError, match="limit for a YAML file"):
        read_yaml(tmp_path / "data.yaml")


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "data.yaml").write_text("a: &taxa [Pinus]\nnames: *taxa\n")
    assert read_yaml(tmp_path / "data.yaml")["names"] == ["Pinus"]


def test_xml_entities_and_deep_json(tmp_path):
    (tmp_path / "core.tlx").write_text(f"<!DOCTYPE t [{ENTITIES}]><TiliaFile>&e24;</TiliaFile>")
    with pytest.raises(UserError, match="amplification"):
        read_counts(tmp_path / "core.tlx")
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with pytest.raises(UserError, match="not valid JSON"):
        read_json(tmp_path / "deep.json")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "0 .5 .5 .1 .1\n" * (records.MAX_BOXES + 1), "limit of 100,000 in one image"),
        ("data.yaml", ALIASES + "names: [*a22]", "limit for a YAML file"),
        ("a.json", records.MAX_JSON_BYTES, "limit for a JSON label file"),
        ("a.xml", records.MAX_TEXT_BYTES, "limit for a label file"),
    ],
    ids=["boxes", "yaml", "json", "xml"],
)
def test_labels(tmp_path, name, text, message):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    with (tmp_path / name).open("w") as file:
        file.write(text) if isinstance(text, str) else file.truncate(text + 1)
    with pytest.raises(UserError, match=message):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("shape", "tags", "read", "message"),
    [
        ((16, 16, 17), {}, describe, "16 channels"),
        ((16, 16, 3), {"TileWidth": 60_000, "TileLength": 60_000}, read_image, "tiles are over the limit"),
        ((16, 16, 16), {"ImageWidth": 12_000, "ImageLength": 12_000}, read_image, "over 4 GB"),
        ((16, 16, 3), {"ImageWidth": 10**6, "ImageLength": 10**6}, describe, "pixels for a slide"),
    ],
)
def test_tiffs(tmp_path, shape, tags, read, message):
    path = tmp_path / "scan.tif"
    layout = {"photometric": "minisblack", "planarconfig": "contig", "tile": (16, 16), "metadata": None}
    tifffile.imwrite(path, np.zeros(shape, np.uint16), compression="zlib", byteorder="<", **layout)
    with tifffile.TiffFile(path) as tiff:
        offsets = {tiff.pages[0].tags[name].valueoffset: value for name, value in tags.items()}
    content = bytearray(path.read_bytes())
    for offset, value in offsets.items():
        struct.pack_into("<I", content, offset, value)
    path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(path)
