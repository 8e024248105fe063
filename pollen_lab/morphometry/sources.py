"""The grains to measure, and their scale: those of one taxon in a count, or a folder of crops."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.tables import Table, read_table
from pollen_lab.core.taxa import taxon_key
from pollen_lab.counting import scans
from pollen_lab.counting.folder import COUNTS_FILE, GRAINS_FILE, IMAGES_FILE, CountFolder
from pollen_lab.datasets.crop_names import sample_folders, sample_in_name, spelt_alike
from pollen_lab.datasets.groups import group_namer
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.slides import describe
from pollen_lab.morphometry.folder import RECORD_FILE

BOX = ("x1", "y1", "x2", "y2")


@dataclass(frozen=True, eq=False)
class Grain:
    name: str
    box: np.ndarray | None = None  # xyxy in the image; a crop's grain has none
    at_edge: bool = False


@dataclass(frozen=True)
class Source:
    """An image, with the grains to measure in it."""

    scan: scans.Scan
    um_per_px: float | None
    grains: list[Grain]
    fault: str | None = None  # why it cannot be used, where that shows without decoding it


@dataclass(frozen=True)
class Sources:
    root: Path  # that the images are named from
    images: list[Source]
    taxon: str | None
    from_count: bool
    depths: dict[str, float] = field(default_factory=dict)  # by sample


def find_sources(location: Path, taxon: str | None, um_per_px: float | None, group: str | None) -> Sources:
    """Every usable image has a scale: the given one, or else the one that its file or its count states."""
    if um_per_px is not None and not 0 < um_per_px < math.inf:
        raise UserError(f"--um-per-px is {um_per_px}. Give the µm that one pixel spans, such as 0.23.")
    if (location / scans.RECORD_FILE).is_file():
        if group:
            raise UserError("--group is for crops. A count's grains keep their samples.")
        found = _of_count(CountFolder(location), taxon)
    else:
        found = _of_crops(location, taxon, group, wants_scale=um_per_px is None)
    images = [replace(image, um_per_px=um_per_px or image.um_per_px) for image in found.images]
    if unscaled := [image.scan.image for image in images if not image.um_per_px and not image.fault]:
        raise UserError(
            f"The scale of {len(unscaled)} of {len(images)} image(s) is not known, such as {found.root / unscaled[0]}. "
            "Give --um-per-px, from a picture of a stage micrometer."
        )
    return replace(found, images=images)


def _of_crops(location: Path, taxon: str | None, group: str | None, wants_scale: bool) -> Sources:
    if not location.exists():
        raise UserError(f"{location} does not exist. Give a count folder, or a folder of crops.")
    if (location / RECORD_FILE).is_file():
        raise UserError(f"{location} holds sizes already. Give a count folder, or a folder of crops.")
    root, found = scans.find_scans(location)
    earlier = {record.parent for record in root.rglob(RECORD_FILE)} if location.is_dir() else set()
    found = [scan for scan in found if earlier.isdisjoint((root / scan.image).parents)]
    found = _in_folders_of(taxon, found, root) if taxon else found
    if not found:
        raise UserError(f"{location} holds no crops, only the pictures of earlier sizes.")

    def source(scan: scans.Scan, sample: str) -> Source:
        stated, fault = None, None
        try:
            stated = describe(root / scan.image).um_per_px if wants_scale else None
        except ImageError as error:
            fault = str(error)
        return Source(replace(scan, sample=sample), stated, [Grain(scan.image)], fault)

    samples = _samples([scan.image for scan in found], root.name, taxon, group)
    return Sources(root, list(map(source, found, samples)), taxon, False)


def _in_folders_of(taxon: str, found: list[scans.Scan], root: Path) -> list[scans.Scan]:
    """With no folder of that name, all crops are of the taxon, unless the folders may be those of several taxa."""
    key = taxon_key(taxon)
    if of_taxon := [scan for scan in found if key in map(taxon_key, scan.image.split("/")[:-1])]:
        return of_taxon
    innermost = {tuple(folders) for scan in found if (folders := sample_folders(scan.image))}
    names = sorted({folders[-1] for folders in innermost})
    if len(names) > 1 and (max(map(len, innermost)) > 1 or get_close_matches(key, list(map(taxon_key, names)))):
        raise UserError(
            f"{root} has no folder called '{taxon}'. {suggestion(taxon, names)} To measure all, leave out --taxon."
        )
    return found


def _samples(paths: list[str], loose: str, taxon: str | None, group: str | None) -> list[str]:
    """A crop's outermost folder, or else what its name says."""
    if group:
        return list(map(group_namer(group), paths))
    samples = []
    for path, named in zip(paths, spelt_alike(sample_in_name(path) or "" for path in paths), strict=True):
        folders = [name for name in sample_folders(path) if taxon_key(name) != taxon_key(taxon or "")]
        samples.append(folders[0] if folders else named or loose)
    return samples


def _of_count(folder: CountFolder, taxon: str | None) -> Sources:
    record = folder.record()
    if not record.finished:
        raise UserError(f"The count in {folder.path} is not finished. Run `pollen-lab count` again first.")
    if not record.scans.is_dir():
        raise UserError(f"The scans of this count are no longer in {record.scans}. Put them back, or count them anew.")
    grains = read_table(folder.path / GRAINS_FILE, ["image", "taxon", "grain", *BOX], limited=False)
    grains, taxon = _of_taxon(grains, taxon)
    boxes = np.column_stack([grains.numbers(grains.require(corner)) for corner in BOX])
    columns = [grains.text(grains.require(name)) for name in ("image", "grain")]
    cut = grains.answers(grains.require("at_edge"))
    by_image = defaultdict(list)
    for line, box, image, name, at_edge in zip(grains.cells.index, boxes, *columns, cut, strict=True):
        if (box[2:] <= box[:2]).any() or not name:
            raise UserError(f"{grains.path}, line {line}: the grain has no id, or its box is empty. Mend or remove it.")
        by_image[image].append(Grain(name, box, bool(at_edge)))
    images = read_table(folder.path / IMAGES_FILE, ["sample", "image", "files"], limited=False)
    columns = [images.text(images.require(name)) for name in ("sample", "image", "files")]
    sources, on_disk = [], {scans.as_cell(file): file for file in record.files}
    for scale, sample, image, files in zip(images.numbers(images.require("um_per_px"), 0), *columns, strict=True):
        if image in by_image:
            planes = [image] if files == image else map(scans.as_cell, files.split("|"))
            scan = scans.Scan(sample, tuple(on_disk.get(file, file) for file in planes))
            fault = _change(record.scans, scan, record.files)
            sources.append(Source(scan, float(scale) or None, by_image.pop(image), fault))
    if by_image:
        raise UserError(f"{grains.path} names an image that was not counted: {next(iter(by_image))}.")
    return Sources(record.scans, sources, taxon, True, _depths(read_table(folder.path / COUNTS_FILE, ["sample"])))


def _of_taxon(grains: Table, taxon: str | None) -> tuple[Table, str]:
    names = grains.text(grains.require("taxon"))
    taxa = {taxon_key(name): name for name in names}
    if not taxa:
        raise UserError(f"{grains.path} holds no grains.")
    if taxon is None and len(taxa) > 1:
        raise UserError(f"Say which taxon to measure, with --taxon. The count has: {', '.join(sorted(taxa.values()))}.")
    key = taxon_key(taxon or names[0])
    if key not in taxa:
        raise UserError(f"The count has no grain of '{taxon}'. {suggestion(str(taxon), taxa.values())}")
    return grains.where(taxon_key(name) == key for name in names), taxa[key]


def _change(root: Path, scan: scans.Scan, counted: dict[str, tuple[int, int]]) -> str | None:
    """By size alone, as a copy has another date."""
    for file in scan.files:
        if file not in counted or not (root / file).is_file() or (root / file).stat().st_size != counted[file][0]:
            return f"{root / file} is gone, or has changed since it was counted."
    return None


def _depths(counts: Table) -> dict[str, float]:
    if not (column := counts.find("depth")):
        return {}
    return dict(zip(counts.text(counts.require("sample")), counts.numbers(column, math.nan).tolist(), strict=True))
