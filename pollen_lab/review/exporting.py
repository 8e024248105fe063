"""The reviewed fields and grains as data to train on. Nothing that the expert has not checked gets in."""

import re
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import imagecodecs
import numpy as np
import tifffile

from pollen_lab.core.detections import box_intersection
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import require_unused, write_json
from pollen_lab.core.taxa import NONPOLLEN
from pollen_lab.counting.labels import Labelled, coco_labels
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.counting.reviewed.decisions import State
from pollen_lab.counting.reviewed.grains import Grain, is_cut
from pollen_lab.counting.reviewed.ledger import Ledger
from pollen_lab.imaging.reading import is_image
from pollen_lab.imaging.tiles import rescale
from pollen_lab.review.fields import Field, Fields, Seen
from pollen_lab.review.pictures import Pictures

FIELDS, CROPS = "fields", "crops"
SAME_SCALE = 0.02


@dataclass(frozen=True)
class Exported:
    folder: Path
    fields: int
    samples: int  # that the fields are from
    crops: int
    um_per_px: float | None


class Export:
    """Making one picks what is safe to export, and needs the ledger to stand still. Writing it does not."""

    def __init__(self, ledger: Ledger, fields: Fields, pictures: Pictures) -> None:
        self._origin, self._pictures, self._taxa = ledger.origin, pictures, ledger.tables.taxa
        self._fields: dict[Field, list[Seen]] = {}
        for field in filter(fields.is_ticked, fields.all):
            seen = fields.belonging(field, ledger.layout.measured_neighbours(field.image))
            if all(grain.state != State.OPEN for grain, _ in seen):
                self._fields[field] = [(grain, box) for grain, box in seen if grain.counted]
        self._crops: list[tuple[Grain, str]] = []
        for grain in sorted(ledger.grains.values(), key=lambda grain: (grain.image, grain.plane)):
            if grain.state == State.CHECKED and grain.taxon != INDETERMINATE and self._is_whole(grain):
                self._crops.append((grain, grain.taxon))
            elif grain.state == State.REJECTED and self._is_whole(grain):
                field = fields.of(grain)
                others = fields.in_view(field, ledger.layout.neighbours(grain.image))
                boxes = np.reshape([box for other, box in others if other.counted], (-1, 4))
                if not box_intersection(boxes, np.array(pictures.around(grain.image, grain.box))).any():
                    self._crops.append((grain, NONPOLLEN))
        images = {field.image for field in self._fields} | {grain.image for grain, _ in self._crops}
        scales = [scale for image in images if (scale := self._origin.images[image].um_per_px)]
        self._um_per_px = statistics.median_low(scales) if scales else None

    def write(self, out: Path) -> Exported:
        """The folder appears only when it is whole."""
        if not self._fields and not self._crops:
            raise UserError("Nothing is checked yet. Confirm some grains, or check a whole field, and export again.")
        require_unused(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as hidden:
            partial = Path(hidden) / out.name
            if self._fields:
                self._write_fields(partial / FIELDS)
            for number, (grain, taxon) in enumerate(self._crops, 1):
                file = partial / CROPS / _file_name(taxon) / self._sample_folder(grain.image) / f"{number:06}"
                region = self._pictures.around(grain.image, grain.box)
                self._save(file, grain.image, self._pictures.region(grain.image, region, grain.plane)[0][None])
            if out.exists():
                out.rmdir()
            partial.rename(out)
        samples = {self._sample_folder(field.image) for field in self._fields}
        return Exported(out, len(self._fields), len(samples), len(self._crops), self._um_per_px)

    def _write_fields(self, folder: Path) -> None:
        labelled = []
        for number, (field, seen) in enumerate(self._fields.items(), 1):
            frame, source, region = self._origin.images[field.image], self._origin.scans / field.image, field.region
            name = f"{number:04} {_file_name(PurePosixPath(field.image).stem)}"
            file, scale = folder / self._sample_folder(field.image) / name, self._scale(field.image)
            width, height = region[2] - region[0], region[3] - region[1]
            if (width, height) == frame.size and scale == 1 and len(frame.scan.files) == 1 and is_image(source):
                file.parent.mkdir(parents=True, exist_ok=True)
                file = shutil.copyfile(source, file.with_name(name + source.suffix))
            else:
                file = self._save(file, field.image, self._pictures.planes(field.image, region))
            boxes = np.reshape([box for _, box in seen], (-1, 4)).clip(region[:2] * 2, region[2:] * 2) - region[:2] * 2
            labels = [self._taxa.index(grain.taxon) for grain, _ in seen]
            size = round(width * scale), round(height * scale)
            labelled.append(
                Labelled(file.relative_to(folder).as_posix(), size, (boxes * scale).round(1).tolist(), labels)
            )
        info = {"description": "Checked in pollen-lab review", "um_per_px": self._um_per_px}
        write_json(folder / "coco.json", coco_labels(labelled, self._taxa, info))

    def _save(self, file: Path, image: str, planes: np.ndarray) -> Path:
        planes = np.stack([rescale(plane, self._scale(image)) for plane in planes])
        file = file.with_name(file.name + (".png" if len(planes) == 1 else ".tif"))
        file.parent.mkdir(parents=True, exist_ok=True)
        if len(planes) == 1:
            file.write_bytes(imagecodecs.png_encode(planes[0], level=1))
        else:
            tifffile.imwrite(file, planes, photometric="rgb", compression="zlib", compressionargs={"level": 1})
        return file

    def _scale(self, image: str) -> float:
        """Size tells taxa apart, so a data set has one magnification."""
        own = self._origin.images[image].um_per_px
        ratio = own / self._um_per_px if own and self._um_per_px else 1
        return 1 if abs(ratio - 1) <= SAME_SCALE else ratio

    def _sample_folder(self, image: str) -> str:
        """With a prefix, as a sample called `test` is no split."""
        return f"sample {_file_name(self._origin.images[image].scan.sample)}"

    def _is_whole(self, grain: Grain) -> bool:
        return not is_cut(grain, self._origin.images[grain.image].size)


def _file_name(name: str) -> str:
    return re.sub(r'[<>:"/\\|?*=]|^\.', "_", name).rstrip(". ") or "_"
