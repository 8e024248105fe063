"""Training and validation splits that keep related fields together and share out every taxon."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.groups import clusters, compare_pixels, namesake_pairs, source_image

MOST_OVERFILL = 1.5  # for the sake of rare taxa, validation takes up to this many times its share


def training_splits(
    dataset: Dataset, seed: int, val_share: float = 0.2, fold: int | None = None, folds: int = 5
) -> Dataset:
    """The data with `train`, `val`, and `test` if it has one. `fold` counts from 0, and overrides its own `val`."""
    if not 0 < val_share < 1:
        raise UserError(f"The validation share is {val_share}. Give a fraction between 0 and 1, such as 0.2.")
    if fold is not None and (folds < 2 or not 0 <= fold < folds):
        raise UserError(f"There is no fold {fold} of {folds}. Use at least 2 folds, and count them from 0.")
    if fold is None and {"train", "val"} <= dataset.splits.keys():
        return dataset
    if dataset.composited:
        raise UserError(
            f"{dataset.root} is composited: a grain recurs in several fields, so a new split would score what it "
            "trained on. Use its own train and val splits, or train from the crops."
        )

    pool = [field for name, split in dataset.splits.items() if name != "test" for field in split]
    faults = [problem for problem in dataset.problems if problem.kind == "bad_label"]
    if not pool or (faults and not {"train", "all"} & dataset.splits.keys()):
        cause = f"{faults[0].file}: {faults[0].message}" if faults else "Add some, or rename the test split."
        raise UserError(f"{dataset.root} holds no usable images to train on. {cause}")
    copies, damaged = compare_pixels([field.path for field in pool])
    sources = [source_image(dataset.name(field.path)) for field in pool]
    units = clusters(len(pool), copies + namesake_pairs([field.group for field in pool]) + namesake_pairs(sources))
    sound = [field.path not in damaged for field in pool]
    pool = [field for field, keep in zip(pool, sound, strict=True) if keep]
    names, units = np.unique(units[sound], return_inverse=True)

    shares = [1 - val_share, val_share] if fold is None else [1 / folds] * folds
    if len(names) < len(shares):
        raise UserError(
            f"{dataset.root} has {len(names)} independent group(s) of images, and this split needs {len(shares)}. "
            "Copies of an image, and images of one group, count once. Label more images, or choose a finer group."
        )
    parts = _stratify(_contents(pool, units, len(dataset.taxa)), np.array(shares), np.random.default_rng(seed))
    splits: dict[str, list[Field]] = {"train": [], "val": []}
    for field, part in zip(pool, parts[units], strict=True):
        splits["val" if part == (1 if fold is None else fold) else "train"].append(field)
    if "test" in dataset.splits:
        splits["test"] = dataset.splits["test"]
    return replace(dataset.without(damaged), splits=splits, split_by_us=True)


def _contents(fields: Sequence[Field], units: np.ndarray, taxon_count: int) -> np.ndarray:
    """A row per unit: its grains of each taxon, its empty fields, and all its fields."""
    contents = np.zeros((units.max() + 1, taxon_count + 2))
    for field, unit in zip(fields, units, strict=True):
        contents[unit] += [*np.bincount(field.grains.labels, minlength=taxon_count), not len(field.grains), 1]
    return contents


def _stratify(contents: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The part for each unit, by iterative stratification: the taxon in the fewest unplaced units goes first."""
    parts = np.full(len(contents), -1)
    totals = np.maximum(contents.sum(0), 1)
    held = np.zeros((len(shares), contents.shape[1]))
    order = random.permutation(len(contents))
    while (waiting := order[parts[order] < 0]).size:
        spread = (contents[waiting] > 0).sum(0)
        rarest = np.where(spread > 0, spread, np.inf).argmin()
        for unit in waiting[contents[waiting, rarest] > 0]:
            # Of the parts with room, those that lack this taxon come first; then the one that most wants the unit.
            lacking = held[:, rarest] == 0
            filled = (held + contents[unit] / 2) / totals / shares[:, None]
            fullness = filled @ (contents[unit] / totals)
            parts[unit] = np.lexsort((fullness, ~lacking, ~_has_room(contents[unit], held, totals, shares)))[0]
            held[parts[unit]] += contents[unit]
    for part in np.flatnonzero(held[:, -1] == 0):  # with few units, and no taxon that they share
        donors = order[parts[order] == np.bincount(parts).argmax()]
        grains = contents[donors, :-2].sum(1)
        parts[donors[np.where(grains > 0, grains, np.inf).argmin()]] = part
    return parts


def _has_room(unit: np.ndarray, held: np.ndarray, totals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The largest parts always have. A smaller one grows to half of all only by units mostly of taxa that it lacks."""
    mostly_new = (held[:, :-2] == 0) @ unit[:-2] > unit[:-2].sum() / 2
    most = np.where(mostly_new, 0.5, MOST_OVERFILL * shares)
    return np.asarray((shares == shares.max()) | (held[:, -1] + unit[-1] <= most * totals[-1]))
