"""The text of the reviewed tables. Rows are kept as bytes, so an edit formats only those that it changes."""

import csv
from collections import Counter
from collections.abc import Iterable
from types import SimpleNamespace

from pollen_lab.core.tables.table import inert
from pollen_lab.counting.folder import COUNTS_FILE, GRAINS_FILE, IMAGES_FILE
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.counting.reviewed.grains import Grain, is_cut
from pollen_lab.counting.reviewed.origin import Origin

ADDED_COLUMNS = ["review", "model_taxon"]
_csv_line = csv.writer(SimpleNamespace(write=str.encode), lineterminator="\n").writerow


class ReviewedTables:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._tally: Counter[tuple[str, str]] = Counter()
        self._in_image: Counter[str] = Counter()
        self._grain_lines: dict[str, bytes] = {}
        self._image_cells = {row["image"]: row for row in origin.image_table.to_dict("records")}
        self._image_lines = {image: _line(row.values()) for image, row in self._image_cells.items()}
        self._changed_images = set(origin.images)
        self._read_samples = {frame.scan.sample for frame in origin.images.values()}

    @property
    def taxa(self) -> list[str]:
        """The model's, then those that the expert has added."""
        added = sorted({taxon for _, taxon in +self._tally} - set(self._origin.taxa))
        return list(dict.fromkeys([*self._origin.model_taxa, *added, INDETERMINATE]))

    def change(self, old: Grain | None, new: Grain | None) -> None:
        for grain, step in ((old, -1), (new, 1)):
            if grain:
                self._grain_lines[grain.id] = _line(self._cells(grain)) if step > 0 and grain.counted else b""
            if grain and grain.counted:
                self._tally[self._origin.images[grain.image].scan.sample, grain.taxon] += step
                self._in_image[grain.image] += step
                self._changed_images.add(grain.image)

    def contents(self) -> dict[str, bytes]:
        while self._changed_images:
            image = self._changed_images.pop()
            self._image_lines[image] = _line((self._image_cells[image] | {"grains": self._in_image[image]}).values())
        return {
            COUNTS_FILE: b"".join(self._count_lines()),
            GRAINS_FILE: b"".join([_line([*self._origin.grain_columns, *ADDED_COLUMNS]), *self._grain_lines.values()]),
            IMAGES_FILE: b"".join([_line(self._origin.image_table.columns), *self._image_lines.values()]),
        }

    def _count_lines(self) -> Iterable[bytes]:
        samples, taxa = self._origin.samples, self.taxa
        yield _line([*samples.columns, *taxa])
        for row in samples.to_numpy().tolist():
            yield _line([*row, *(self._tally[row[0], taxon] if row[0] in self._read_samples else "" for taxon in taxa)])

    def _cells(self, grain: Grain) -> list[object]:
        answer, columns = grain.answer, self._origin.grain_columns
        if answer and not grain.decision:
            return [*answer.cells, "", answer.taxon]
        cells: dict[str, object] = dict.fromkeys(columns, "") | {
            "score": 1,
            "grain_score": 1,
            "best_taxon": grain.taxon,
        }
        cells |= zip(columns, answer.cells, strict=True) if answer else ()
        cells |= {"grain": grain.id, "taxon": grain.taxon, "plane": grain.plane, "crop": grain.crop}
        if not answer or (answer.image, answer.box) != (grain.image, grain.box):
            frame, (x1, y1, x2, y2) = self._origin.images[grain.image], grain.box
            cells |= {"sample": frame.scan.sample, "image": grain.image, "x1": x1, "y1": y1, "x2": x2, "y2": y2}
            cells["at_edge"] = is_cut(grain, frame.size)
        return [*cells.values(), grain.verdict, answer.taxon if answer else ""]


def _line(cells: Iterable[object]) -> bytes:
    return _csv_line(map(inert, cells))
