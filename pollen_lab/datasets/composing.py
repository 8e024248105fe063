"""Fields with boxes, composed from reference crops and debris-only images."""

import hashlib
import logging
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.cutouts import Canvas, Cutout, clear_colour
from pollen_lab.datasets.debris import Debris, apportion, background_images, is_debris, share_debris
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.datasets.generated import CocoSplit, cached, write_jpeg, write_labels
from pollen_lab.imaging.reading import read_image

log = logging.getLogger(__name__)

FIELD_PX = 640  # or more, for large grains
MAX_FIELD_PX = 4096
MIN_CROP_PX = 8  # the median crop, in a field
GRAINS = (3, 11)  # in a field, from and below
EMPTY_EVERY = 20  # one field in so many has no grains
DECOYS = 2  # patches of a field's background, laid in as the grains are
PIECES = 4  # of debris in a field, where there are such images
SENSOR_NOISE = 2  # grey levels, on a plain ground
_CACHED_PIXELS = 30_000_000  # of cut-outs


def composed_fields(crops: Dataset, backgrounds: Path | None, crop_scale: float, fields: int, seed: int) -> Path:
    """A COCO data set in the cache, with `fields` images in all and the splits of `crops`. Never split it again.

    `crop_scale` is background pixels per crop pixel. Nonpollen is no class in it.
    """
    grains = {name: [crop for crop in split if not is_debris(crop, crops)] for name, split in crops.splits.items()}
    for name, split in grains.items():
        if not split:
            raise UserError(f"The {name} split of {crops.root} has no crop of a taxon. See `pollen-lab check`.")
    if fields < len(grains) or seed < 0:
        raise UserError(f"Ask for {len(grains)} fields or more and a seed of 0 or more, not {fields} and {seed}.")
    everything = [crop for split in grains.values() for crop in split]
    side = _field_side(everything, crop_scale)
    images = background_images(backgrounds, crops)

    def write(folder: Path) -> None:
        log.info("Composing %d fields of %d px from %d crops", fields, side, len(everything))
        random = np.random.default_rng(seed)
        shares = {name: len(split) / len(everything) for name, split in grains.items()}
        debris = share_debris(crops, images, crop_scale, shares, random)
        labels = {}
        for name, count in apportion(fields, shares).items():
            composer = _Composer(crops, grains[name], debris[name], crop_scale, side, random)
            labels[name] = composer.write(folder / name, count)
        info = {"description": "Reference crops laid over debris by pollen-lab", "composited": True, "seed": seed}
        write_labels(folder, labels, crops.taxa, info)

    contents = [(image.name, hashlib.sha256(image.read_bytes()).digest()) for image in images]
    names = [crops.name(crop.path) for crop in crops.fields]
    inputs = (fingerprint(crops), crops.taxa, names, contents, float(crop_scale), fields, seed)
    code = [Path(__file__).with_stem(stem) for stem in ("composing", "cutouts", "debris", "grain_outline")]
    return cached("composited", inputs, code, write)


def _field_side(crops: Sequence[Field], crop_scale: float) -> int:
    lengths = np.array([max(crop.width, crop.height) for crop in crops]) * crop_scale
    side = max(FIELD_PX, 3 * np.median(lengths), 1.2 * lengths.max())
    remedy = "data.crop_scale is the crops' µm/px divided by that of the backgrounds."
    if not np.median(lengths) >= MIN_CROP_PX:
        raise UserError(f"At a scale of {crop_scale:g}, most crops are under {MIN_CROP_PX} px long. {remedy}")
    if side > MAX_FIELD_PX:
        raise UserError(
            f"At a scale of {crop_scale:g}, {crops[lengths.argmax()].path} is {lengths.max():.0f} px long, and the "
            f"crops need fields over the limit of {MAX_FIELD_PX} px. Each should show one grain. {remedy}"
        )
    return int(side)


class _Composer:
    """Makes the fields of one split, and is given nothing of any other."""

    def __init__(
        self,
        dataset: Dataset,
        crops: list[Field],
        debris: list[Debris],
        crop_scale: float,
        side: int,
        random: np.random.Generator,
    ) -> None:
        self.name, self.crops, self.side, self.random = dataset.name, crops, side, random
        self.grounds = [one for one in debris if one.is_ground]
        self.pieces = [one for one in debris if not one.is_ground]
        self.typical_px = np.median([max(crop.width, crop.height) for crop in crops]) * crop_scale
        remembered = lru_cache(int(_CACHED_PIXELS / self.typical_px**2))
        self.grain = remembered(lambda crop: Cutout.of(read_image(crop.path), crop_scale))
        self.piece = remembered(lambda piece: Cutout.of(piece.pixels(), piece.scale))

    def write(self, folder: Path, count: int) -> CocoSplit:
        labels = CocoSplit()
        supply, waiting = self._in_turn(), deque[Field]()
        for number, (source, ground, decoys) in enumerate(self._grounds(count), 1):
            path = folder / f"composited_{folder.name}_{number:04d}.jpg"
            labels.add_image(number, path, self.side, source_background=source.path.name)
            canvas = Canvas(ground, self.random)
            wanted = int(self.random.integers(*GRAINS)) if number % EMPTY_EVERY else 0
            waiting.extend(islice(supply, max(wanted - len(waiting), 0)))
            for crop in [waiting.popleft() for _ in range(wanted)]:
                if (outline := canvas.lay(self.grain(crop))) is not None:
                    labels.add_grain(crop.grains.labels[0], outline, source_grain=self.name(crop.path))
                elif len(waiting) < GRAINS[0] - 1:  # it goes first in the next field, or large taxa would be rare
                    waiting.append(crop)
            pieces = [self.piece(self.pieces[i]) for i in self.random.permutation(len(self.pieces))[:PIECES]]
            for cutout in decoys + pieces:
                canvas.lay(cutout)
            write_jpeg(path, canvas.image)
        used = len({annotation["source_grain"] for annotation in labels.annotations})
        if used < len(self.crops):
            message = "%d %s fields hold only %d of the %d crops. Raise data.composed_fields to use them all."
            log.warning(message, count, folder.name, used, len(self.crops))
        return labels

    def _in_turn(self) -> Iterator[Field]:
        """Every crop once before any comes again, with the taxa taking turns."""
        by_taxon = defaultdict(list)
        for index in self.random.permutation(len(self.crops)):
            by_taxon[self.crops[index].grains.labels[0]].append(self.crops[index])
        turns = {crop: turn for crops in by_taxon.values() for turn, crop in enumerate(crops)}
        while True:
            yield from sorted(turns, key=lambda crop: turns[crop] + self.random.random())

    def _grounds(self, count: int) -> Iterator[tuple[Debris, np.ndarray, list[Cutout]]]:
        """For each field its source, its pixels and its decoys. Each background is decoded once."""
        sources = self.grounds or self.pieces
        for index, uses in zip(
            self.random.permutation(len(sources)), np.array_split(np.arange(count), len(sources)), strict=True
        ):
            if not len(uses):
                return
            image = sources[index].pixels()
            if self.grounds:
                slide = clear_colour(image[::8, ::8])
                decoys = cycle([self._decoy(image, slide) for _ in range(min(DECOYS * len(uses), 15))])
                yield from ((sources[index], self._window(image), list(islice(decoys, DECOYS))) for _ in uses)
            else:
                yield from ((sources[index], self._plain(image), []) for _ in uses)

    def _window(self, image: np.ndarray) -> np.ndarray:
        """A square from anywhere, in one of its eight positions. A small image goes on as its mirror image."""
        spare = np.array(image.shape[:2]) - self.side
        y, x = self.random.integers(spare.clip(min=0) + 1)
        missing = (-spare).clip(min=0)
        top, left = self.random.integers(missing + 1)
        window = image[y : y + self.side, x : x + self.side]
        window = cv2.copyMakeBorder(window, top, missing[0] - top, left, missing[1] - left, cv2.BORDER_REFLECT)
        window = cv2.transpose(window) if self.random.integers(2) else window
        return cv2.flip(window, int(way) - 1) if (way := self.random.integers(4)) < 3 else window

    def _plain(self, piece: np.ndarray) -> np.ndarray:
        noise = SENSOR_NOISE * self.random.standard_normal((self.side, self.side, 1), np.float32)
        return (clear_colour(piece).astype(np.float32) + noise).clip(0, 255).astype(np.uint8)

    def _decoy(self, image: np.ndarray, slide: np.ndarray) -> Cutout:
        """A grain-sized patch that is cut out and laid in like a grain, so that the marks of that mean nothing."""
        side = int(np.clip(self.typical_px * self.random.uniform(0.6, 1.6), 4, min(image.shape[:2])))
        corners = self.random.integers(np.array(image.shape[:2]) - side + 1, size=(8, 2))
        patches = [image[y : y + side, x : x + side] for y, x in corners]
        middle = slice(side // 4, -side // 4)
        return Cutout.of_debris(max(patches, key=lambda patch: patch.mean() - patch[middle, middle].mean()), slide)
