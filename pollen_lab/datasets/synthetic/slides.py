"""A whole synthetic data set, in COCO format."""

import logging
from pathlib import Path

import numpy as np
import tifffile

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, require_unused
from pollen_lab.datasets.generated import CocoSplit, cached, write_jpeg, write_labels
from pollen_lab.datasets.synthetic.field import check_field, draw_field
from pollen_lab.datasets.synthetic.morphology import ABUNDANCE, MARKER, MORPHOLOGY, TAXA

log = logging.getLogger(__name__)

GRAINS_PER_MM2 = 98
HELD_OUT_SHARE = 0.15  # for each of val and test
MARKER_SHARE = 0.15
ROOM = 1.4  # a field this many times a taxon's typical length holds its largest grain


def write_slides(
    folder: Path, fields: int, size: int, um_per_px: float, seed: int, planes: int = 1, marker: bool = False
) -> None:
    """Writes `fields` square fields of `size` px to `folder`/{train,val,test}, each split with its COCO file."""
    check_field(size, size, um_per_px, planes)
    if fields < 3 or seed < 0:
        raise UserError(f"Ask for 3 fields or more (one a split) and a seed of 0 or more, not {fields} and {seed}.")
    require_unused(folder)
    abundance = _abundance(size * um_per_px, marker)
    per_field = max(GRAINS_PER_MM2 * (size * um_per_px / 1000) ** 2, 1)
    held_out = max(round(fields * HELD_OUT_SHARE), 1)
    info = {
        "description": "Synthetic pollen slides drawn by pollen-lab",
        "synthetic": True,
        "um_per_px": um_per_px,
        "seed": seed,
    }
    log.info("Drawing %d synthetic fields of %d px at %g µm/px", fields, size, um_per_px)
    number, labels = 0, {}
    for split, count in {"train": fields - 2 * held_out, "val": held_out, "test": held_out}.items():
        labels[split] = CocoSplit()
        for taxa in _deal(np.random.default_rng([seed, number, 1]), abundance, count, round(count * per_field)):
            number += 1
            field = draw_field(np.random.default_rng([seed, number]), taxa, size, size, um_per_px, planes)
            path = folder / split / f"synthetic_{number:04d}.{'jpg' if planes == 1 else 'tif'}"
            _save(path, field.planes)
            labels[split].add_image(number, path, size)
            for label, outline in zip(field.grains.labels, field.outlines, strict=True):
                labels[split].add_grain(label, outline)
    write_labels(folder, labels, [*TAXA, MARKER] if marker else TAXA, info)


def cached_slides(fields: int, size: int, um_per_px: float, seed: int, planes: int = 1, marker: bool = False) -> Path:
    """The folder of `write_slides` in the user's cache, drawn on first use."""
    inputs = (fields, size, float(um_per_px), seed, planes, marker)
    return cached("synthetic", inputs, Path(__file__).parent.glob("*.py"), lambda folder: write_slides(folder, *inputs))


def _abundance(side_um: float, marker: bool) -> dict[str, float]:
    """Relative frequencies of the taxa that fit in a field."""
    wanted: dict[str, float] = dict(ABUNDANCE)
    if marker:
        wanted[MARKER] = sum(ABUNDANCE.values()) * MARKER_SHARE / (1 - MARKER_SHARE)
    too_large = [taxon for taxon in wanted if MORPHOLOGY[taxon].length * ROOM > side_um]
    if len(too_large) == len(wanted):
        raise UserError(f"No grain fits in a field of {side_um:g} µm. Ask for more pixels, or more µm/px.")
    if too_large:
        log.warning("Left out, as too large for fields of %g µm: %s", side_um, ", ".join(too_large))
    return {taxon: count for taxon, count in wanted.items() if taxon not in too_large}


def _deal(rng: np.random.Generator, abundance: dict[str, float], fields: int, grains: int) -> list[list[str]]:
    """The taxa of each field of a split: in proportion, and each at least once if there are grains enough."""
    quotas = np.array(list(abundance.values())) * grains / sum(abundance.values())
    counts = np.full(len(quotas), int(grains >= len(quotas)))
    for _ in range(grains - counts.sum()):
        counts[(quotas - counts).argmax()] += 1
    taxa = rng.permutation(np.repeat(list(abundance), counts)).tolist()
    dealt: list[list[str]] = [[] for _ in range(fields)]
    richness, cover = rng.uniform(0.5, 1.5, fields), np.zeros(fields)
    # Large grains go first, each to the emptiest field, so that small fields are never overfilled.
    for taxon in sorted(taxa, key=lambda taxon: MORPHOLOGY[taxon].length < 50):
        emptiest = (cover / richness).argmin()
        dealt[emptiest].append(taxon)
        cover[emptiest] += MORPHOLOGY[taxon].length
    return [dealt[index] for index in rng.permutation(fields)]


def _save(path: Path, planes: np.ndarray) -> None:
    if len(planes) == 1:
        write_jpeg(path, planes[0])
    else:
        with atomic(path) as partial:
            tifffile.imwrite(partial, planes, photometric="rgb", compression="jpeg", compressionargs={"level": 92})
