"""The paper's kind of data set: a fixed set of augmented images, split afterwards or, for comparison, beforehand."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from pollen_lab.augment.plan import plan_augmentation
from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, cache_folder
from pollen_lab.datasets.fields import Dataset, Field, grains_per_taxon
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.datasets.splits import training_splits
from pollen_lab.inference.framing import frame_grains, suitable_scale
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.sweeps.record import digest
from pollen_lab.training.windows import Windows

VAL_SHARE = 0.2


def augmented_set(dataset: Dataset, settings: RunSettings) -> Dataset:
    """Train and val are augmented windows of the training images. Test is the data's own untouched images."""
    options, seed = settings.data.augmented_set, settings.data.split_seed
    rng = np.random.default_rng(seed)
    sources = _some_groups(dataset.splits["train"], options.grains, rng)
    if options.split == "before":
        sides = training_splits(replace(dataset, splits={"all": sources}), seed, VAL_SHARE).splits
        splits = {
            name: _augmented(replace(dataset, splits={"all": fields}), dataset, settings)
            for name, fields in sides.items()
        }
    else:
        images = _augmented(replace(dataset, splits={"all": sources}), dataset, settings)
        order, held_out = rng.permutation(len(images)), round(VAL_SHARE * len(images))
        splits = {"train": [images[n] for n in order[held_out:]], "val": [images[n] for n in order[:held_out]]}
    return replace(dataset, splits=splits | {"test": dataset.splits.get("test", dataset.splits["val"])})


def _some_groups(fields: list[Field], grains: int | None, rng: np.random.Generator) -> list[Field]:
    """Whole groups at random, until they hold this many grains."""
    chosen: list[Field] = []
    for group in rng.permutation(sorted({field.group for field in fields})):
        if grains is None or sum(len(field.grains) for field in chosen) < grains:
            chosen += [field for field in fields if field.group == group]
    return chosen


def _augmented(sources: Dataset, dataset: Dataset, settings: RunSettings) -> list[Field]:
    """Windows at the images' own resolution, kept in the user's cache."""
    counts = grains_per_taxon(sources.fields, len(dataset.taxa))
    if not counts.any():
        raise UserError("One side of the split has no grain to augment. Raise data.augmented_set.grains.")
    grains = Detections.merge([field.grains for field in dataset.splits["train"]])
    scale = settings.data.scale or suitable_scale(grains, settings.data.grain_px)
    framing = frame_grains(grains, scale, settings.schedule.window, None, 32, settings.data.planes)
    framing = framing.model_copy(update={"scale": 1.0, "window": int(framing.window / scale)})
    plan = plan_augmentation(settings.aug, dataset.taxa, counts.tolist())
    key = [fingerprint(sources), settings.aug, framing.model_dump(exclude={"voting"}), settings.data.split_seed]
    folder, fields = cache_folder() / "augmented" / digest(key), []
    with (
        TemporaryDirectory() as scratch,
        closing(
            Windows(sources.fields, framing, plan, settings.data.split_seed, 0, Path(scratch) / "pixels")
        ) as windows,
    ):
        for number in range(settings.data.augmented_set.draws_per_grain * int(counts.sum())):
            image, target = windows[number]
            source = sources.fields[windows.places[windows.draw(number)[0]][0]]
            path = folder / f"{number:06d}.jpg"
            with atomic(path) as partial:
                Image.fromarray(image).save(partial, quality=95)
            fields.append(Field(path, framing.window, framing.window, Detections.of(*target), {}, source.group))
    return fields
