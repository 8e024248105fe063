"""Tilia's `.tlx` files, as tables of text."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.core.tables.grids import require_table_file, require_table_size

FIRST_SAMPLE = 7  # the columns before it: code, name, element, units, context, taphonomy, group


def is_tilia(path: Path) -> bool:
    return path.suffix.lower() == ".tlx"


def parse(path: Path) -> ElementTree.Element:
    require_table_file(path)
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not a Tilia file ({error}). Save it again from Tilia as .tlx.") from error


def records(root: ElementTree.Element, tag: str) -> list[dict[str, str]]:
    """The fields of each element with this tag, such as `GeochronSample` or `AgeModel`."""
    return [{field.tag: (field.text or "").strip() for field in element} for element in root.iter(tag)]


def spreadsheet(root: ElementTree.Element, path: Path) -> pd.DataFrame:
    """The data sheet, indexed by row number. Row 1 holds the depths and row 2 the samples' names."""
    columns = root.findall("SpreadSheetBook/SpreadSheet[@page='0']/Col")
    try:
        cells = {
            int(column.attrib["ID"]): {
                int(cell.attrib["row"]): " ".join("".join(cell.itertext()).split()) for cell in column
            }
            for column in columns
        }
    except (KeyError, ValueError) as error:
        raise UserError(f"{path} has a cell with no row or column number. Save it again from Tilia.") from error
    rows = sorted({1, 2}.union(*cells.values()))
    samples = sorted(number for number, column in cells.items() if number > FIRST_SAMPLE and any(column.values()))
    if not samples:
        raise UserError(f"{path} has no samples on its data sheet.")
    require_table_size(path, len(rows), len(rows) * len(samples))
    numbers = [*range(1, FIRST_SAMPLE + 1), *samples]
    return pd.DataFrame([[cells.get(n, {}).get(row, "") for n in numbers] for row in rows], index=rows, dtype=object)


def write_spreadsheet(path: Path, rows: Sequence[Sequence[str | float]]) -> None:
    """Writes rows of equal length as the data sheet. Blank text and NaN leave a cell empty."""
    root = ElementTree.Element("TiliaFile")
    version = ElementTree.SubElement(root, "Version")
    for tag, text in {"Application": "Tilia", "MajorVersion": "2", "MinorVersion": "0", "Release": "43"}.items():
        ElementTree.SubElement(version, tag).text = text
    sheet = ElementTree.SubElement(
        ElementTree.SubElement(root, "SpreadSheetBook"), "SpreadSheet", page="0", name="Data"
    )
    for number, values in enumerate(zip(*rows, strict=True), 1):
        column = ElementTree.SubElement(sheet, "Col", ID=str(number), Width="64")
        for row, value in enumerate(values, 1):
            if value != "" and not pd.isna(value):
                cell = ElementTree.SubElement(column, "cell", row=str(row))
                tag, text = ("text", value) if isinstance(value, str) else ("value", f"{value:.15g}")
                ElementTree.SubElement(cell, tag).text = text
    ElementTree.indent(root)
    with atomic(path) as partial:
        ElementTree.ElementTree(root).write(partial, encoding="UTF-8", xml_declaration=True)
