"""From labels as written to fields fit for training. Every change is listed as a problem."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.core.taxa import taxon_key, tidy_name
from pollen_lab.datasets.fields import Field, damage_message
from pollen_lab.datasets.formats.records import Labels, Record
from pollen_lab.imaging.header import Header
from pollen_lab.imaging.reading import ImageError, verified_header

MIN_SIDE_PX = 0.5
ASPECT_TOLERANCE = 0.01  # between a stated size and a resized image


def merge_taxa(labels: Labels) -> list[str]:
    """One name per taxon: the declared ones in their order, then the rest alphabetically, in their usual spelling."""
    uses = Counter(shape.taxon for record in labels.records for shape in record.shapes)
    sources = {shape.taxon: record.source for record in reversed(labels.records) for shape in record.shapes}
    spellings = [*labels.taxa, *sorted(uses, key=lambda name: (taxon_key(name), -uses[name], name))]
    taxa: dict[str, str] = {}
    for spelling in dict.fromkeys(spellings):
        name = taxa.setdefault(taxon_key(spelling), tidy_name(spelling))
        if name != tidy_name(spelling) and spelling in sources:
            labels.report("merged_taxon", sources[spelling], f"'{spelling}' is read as '{name}'.")
    return list(taxa.values())


def clean_fields(
    records: Iterable[Record], taxa: list[str], group_of: Callable[[Record], str], labels: Labels
) -> Iterator[Field]:
    indices = {taxon_key(taxon): index for index, taxon in enumerate(taxa)}
    for record in records:
        try:
            header = verified_header(record.image)
        except ImageError as error:
            labels.report("damaged_image", record.image, damage_message(record.image, error))
            continue
        if to_pixels := _placement(record, header, labels):
            corners = to_pixels(np.array([shape.box for shape in record.shapes], float).reshape(-1, 2, 2))
            classes = np.array([indices[taxon_key(shape.taxon)] for shape in record.shapes], int)
            boxes, kept = _mend_boxes(record, corners, classes, header.size, labels)
            if record.shapes and not len(kept):
                labels.report("bad_label", record.source, f"No box is usable. Left out: {record.image.name}.")
                continue
            outlines = {
                index: to_pixels(outline).clip(0, header.size).astype(np.float32)
                for index, outline in enumerate(record.shapes[position].outline for position in kept)
                if outline is not None
            }
            grains = Detections.of(boxes[kept], classes[kept])
            yield Field(record.image, *header.size, grains, outlines, group_of(record))


def _placement(record: Record, header: Header, labels: Labels) -> Callable[[np.ndarray], np.ndarray] | None:
    """How the record's points map onto the upright image, if that can be told."""
    size = np.array(header.size)
    if record.fractions:
        return lambda points: points * size
    if record.size in (None, header.size):
        return lambda points: points
    assert record.size
    scale = size / record.size
    sizes = "The labels are for {}×{} px, but {} is {}×{}.".format(*record.size, record.image.name, *header.size)
    if record.size == header.stored_size:
        labels.report("size_mismatch", record.source, f"{sizes} They are turned with its EXIF rotation.")
        return header.upright_points
    if abs(scale[0] / scale[1] - 1) <= ASPECT_TOLERANCE:
        labels.report("size_mismatch", record.source, f"{sizes} They are scaled to fit.")
        return lambda points: points * scale
    labels.report("size_mismatch", record.source, f"{sizes} Left out.")
    return None


def _mend_boxes(
    record: Record, corners: np.ndarray, classes: np.ndarray, size: tuple[int, int], labels: Labels
) -> tuple[np.ndarray, np.ndarray]:
    """Ordered, clipped boxes, and the positions of those to keep."""
    ordered = np.sort(corners, axis=1)
    inside = ordered.clip(0, size)
    boxes = inside.reshape(-1, 4)
    usable = (inside[:, 1] - inside[:, 0] >= MIN_SIDE_PX).all(1)
    first_at: dict[tuple[float, ...], int] = {}
    rows = enumerate(zip(classes.tolist(), boxes.tolist(), strict=True))
    repeated = np.array([first_at.setdefault((label, *box), row) != row for row, (label, box) in rows], bool)
    faults = {
        "reversed_box": ([x1 > x2 or y1 > y2 for x1, y1, x2, y2 in (s.box for s in record.shapes)], "was reordered"),
        "clipped_box": (usable & (np.abs(inside - ordered) > 1e-9).any((1, 2)), "was clipped to the image"),
        "empty_box": (~usable, "has no area inside the image, and was dropped"),
        "repeated_box": (usable & repeated, "repeats another, and was dropped"),
    }
    for kind, (affected, outcome) in faults.items():
        for row in np.flatnonzero(affected):
            labels.report(kind, record.source, f"Box {row + 1} of {record.image.name} {outcome}.")
    return boxes, np.flatnonzero(usable & ~repeated)
