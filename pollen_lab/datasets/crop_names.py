"""Which sample a crop came from, as far as its path tells."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from pollen_lab.core.taxa import taxon_key, tidy_name
from pollen_lab.datasets.fields import Dataset, Problem
from pollen_lab.datasets.formats.folder import split_named
from pollen_lab.datasets.groups import source_image

BY_SAMPLE = "sample"  # the value of `data.group` that asks for `grouped_by_sample`
SUITABLE, UNSUITABLE = VERDICTS = ["suitable", "unsuitable"]
NO_SAMPLES = "no_samples"
FEW_SAMPLES = 5  # with fewer groups than this, a finer reading of the names is preferred
LEAST_PER_SAMPLE = 2.5  # images, on average; smaller groups are single fields or copies

_VERDICT = re.compile(r"((?:un|non|not)[ _-]?)?suitable")
_TOFSI = re.compile(r"(?:\d{1,3}-)?(.+?)[ _]x-?\d+[ _]y-?\d+", re.IGNORECASE)  # <confidence>-<sample> x<µm> y<µm>
_UP_TO_DEPTH = re.compile(r".*\d-\d[\d.,]*(?: ?[cm]?m\b)?")  # the microscope's name may follow
_WORD_END = re.compile(r"(?<=[^\W_])(?:[ _-]|$)")


def verdict_named(folder: str) -> str | None:
    """For `Suitable`, `unsuitable` or `not_suitable`."""
    found = _VERDICT.fullmatch(taxon_key(folder))
    return found and (UNSUITABLE if found[1] else SUITABLE)


def sample_in_name(path: str) -> str | None:
    """`LiBPa 6.48-6.49`, of `86-LiBPa 6.48-6.49 Axioskop 40 x4000 y5250-2.jpg` as TOFSI names its crops."""
    found = _TOFSI.match(PurePosixPath(path).stem)
    if found is None:
        return None
    shorter = _UP_TO_DEPTH.match(found[1])
    return shorter[0] if shorter else found[1]


def sample_folders(path: str) -> list[str]:
    """The folders of a path that may name a sample."""
    return [name for name in path.split("/")[:-1] if not verdict_named(name) and not split_named(name)]


def spelt_alike(names: Iterable[str]) -> list[str]:
    """`LiBPA 13` and `LiBPa 6` are of one site: each word is spelt as it first was."""
    first: dict[str, str] = {}
    return [" ".join(first.setdefault(taxon_key(word), word) for word in tidy_name(name).split()) for name in names]


def site_of(sample: str) -> str:
    return re.split(r"[ _/]", sample)[0] if sample else "unknown"


def grouped_by_sample(dataset: Dataset) -> Dataset:
    """Samples are told by TOFSI's names, else by folders, else by the words that the names begin with.

    Where nothing tells them, each image stays its own group, and that is listed as a problem.
    """
    fields = dataset.fields
    paths = [dataset.name(field.path) for field in fields]
    named = list(map(sample_in_name, paths))
    rest = [index for index, sample in enumerate(named) if sample is None]
    labels = [int(fields[index].grains.labels[0]) if dataset.format == "crops" else 0 for index in rest]
    guessed = _guessed([paths[index] for index in rest], labels) if rest else []
    for index, sample in zip(rest, guessed or [source_image(paths[index]) for index in rest], strict=True):
        named[index] = sample
    samples = dict(zip(fields, spelt_alike(map(str, named)), strict=True))
    splits = {name: [replace(f, group=samples[f]) for f in split] for name, split in dataset.splits.items()}
    message = (
        f"The paths of {len(rest)} images name no samples, so one sample may lie on both sides of the split, which "
        "flatters the scores. Put each sample in a folder of its own, or give data.group."
    )
    unknown = [Problem(NO_SAMPLES, ".", message)] if rest and not guessed and "val" not in splits else []
    return replace(dataset, splits=splits, problems=dataset.problems + unknown)


def _guessed(paths: Sequence[str], labels: Sequence[int]) -> list[str] | None:
    """The coarsest reading that gives enough samples, or else the one that gives the most."""
    folders = ["/".join(sample_folders(path)) for path in paths]
    stems = [re.sub(_VERDICT.pattern + "[ _-]*", "", PurePosixPath(path).stem, flags=re.IGNORECASE) for path in paths]
    ends = [[end.start() for end in _WORD_END.finditer(stem)] or [0] for stem in stems]
    beginnings = [
        [stem[: places[min(words, len(places) - 1)]] for stem, places in zip(stems, ends, strict=True)]
        for words in range(max(map(len, ends)))
    ]
    readings = [folders] if len(set(folders)) > 1 and _can_split(folders, labels) else beginnings
    usable = [samples for samples in readings if _can_split(samples, labels)]
    return max(usable, key=lambda samples: min(len(set(samples)), FEW_SAMPLES), default=None)


def _can_split(samples: Sequence[str], labels: Sequence[int]) -> bool:
    """Whether each class lies in two samples or more, of several images each."""
    by_label = defaultdict(set)
    for sample, label in zip(samples, labels, strict=True):
        by_label[label].add(taxon_key(sample))
    return min(map(len, by_label.values())) > 1 and len(samples) >= LEAST_PER_SAMPLE * len(set(samples))
