"""The shares of all of a core's samples, and their tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import write_json
from pollen_lab.core.tables import write_table
from pollen_lab.palaeo.mixture.estimate import Estimate, Shares, Status, estimate
from pollen_lab.palaeo.mixture.references import BIRCHES, PAPERS_SPECIES, References, read_references
from pollen_lab.palaeo.mixture.settings import UnmixSettings
from pollen_lab.palaeo.mixture.sizes import Sizes, medium_named

FORMAT_VERSION = 1
_VALUES = ["share", "lo95", "hi95", "share_if_3pct_smaller", "share_if_3pct_larger"]


@dataclass(frozen=True)
class Mixture:
    """`species` and `groups` have a row per sample and name, whose values are NaN where a sample gets no shares."""

    sizes: Sizes
    references: References
    measure: str
    settings: UnmixSettings
    samples: pd.DataFrame
    species: pd.DataFrame
    groups: pd.DataFrame
    cautions: list[str]  # about all samples

    @cached_property
    def scale_shift(self) -> float:
        """The most that a species' share moves with the scale, in the median sample. NaN if none has shares."""
        shifts = self.samples["scale_shift"].dropna()
        return shifts.median() if len(shifts) else np.nan

    def save(self, folder: Path) -> None:
        """mixture.csv comes last, so a folder that has one is whole."""
        write_table(folder / "samples.csv", self.samples)
        write_table(folder / "references.csv", self.references.table.assign(medium=self.references.medium))
        if len(self.groups):
            write_table(folder / "groups.csv", self.groups)
        choices = {name: getattr(self.settings, name) for name in ("method", "pool_cm", "seed")}
        facts = {"measure": self.measure, "medium": self.references.medium, **choices, "cautions": self.cautions}
        write_json(folder / "unmix.json", {"format_version": FORMAT_VERSION, **facts})
        write_table(folder / "mixture.csv", self.species)


def unmix(sizes: Sizes, settings: UnmixSettings) -> Mixture:
    if settings.references:
        given = read_references(settings.references, settings.by or sizes.measures[0], settings.reference_medium)
        references = given.chosen(settings.species)
    else:
        references = BIRCHES.chosen(settings.species or PAPERS_SPECIES)
    _require_one_medium(sizes, references, medium_named(settings.medium))
    measure = settings.by or next((name for name in sizes.measures if name in references.measures), sizes.measures[0])
    model, grains = references.model(measure), sizes.by_sample(measure)

    names, groups = np.array(references.species), references.table["group"].to_numpy()
    species = dict(zip(references.species, np.eye(len(names), dtype=bool), strict=True))
    alike = {" + ".join(names[row]): row for row in model.alike if row.sum() > 1}
    totals = {group: groups == group for group in groups if group} | alike
    statuses, species_values, total_values = [], [], []
    with threadpool_limits(1):  # on matrices this small, further threads only spin
        for sample in grains:
            result = estimate(sample, model, settings.method, settings.seed)
            species_values.append(_values(result.shares, species))
            total_values.append(_values(result.shares, totals))
            statuses.append(_described(sample, result, species_values[-1], measure))
    samples = pd.concat([sizes.samples, pd.DataFrame(statuses)], axis=1)

    cautions = [f"{name.replace(' + ', ' and ')} cannot be told apart by size; use their sum." for name in alike]
    misfits, fitted = (samples["status"] == Status.MISFIT).sum(), samples["outliers"].notna()
    if misfits >= max(fitted.sum(), 2) and fitted.any():
        cautions.append(doubt := "Half the samples or more misfit, so the others may fit only by chance.")
        samples.loc[fitted, "note"] = (samples["note"] + " " + doubt).str.strip()
        samples.loc[fitted, "status"] = Status.POOR_FIT.value
    by_species = _long(samples, "species", species, species_values, model.alike, names)
    by_group = _long(samples, "group", totals, total_values, model.alike, names)
    return Mixture(sizes, references, measure, settings, samples, by_species, by_group, cautions)


def _require_one_medium(sizes: Sizes, references: References, medium: str) -> None:
    if other := sorted(sizes.media - {medium}):
        raise UserError(f"{sizes.path} has grains in {other[0]}, but --medium is {medium}. Unmix one medium at a time.")
    if medium != references.medium:
        raise UserError(
            f"No shares: the samples are in {medium}, and the references in {references.medium}. "
            "A medium changes the size of grains, and a swollen species can pass for a larger one. "
            f"Give --references in {medium}, or draw only the sizes with --sizes-only."
        )


def _values(shares: Shares | None, totals: Mapping[str, np.ndarray]) -> np.ndarray:
    if shares is None or not totals:
        return np.full((len(totals), len(_VALUES)), np.nan)
    return shares.totals(np.array(list(totals.values())))


def _described(sizes: np.ndarray, result: Estimate, values: np.ndarray, measure: str) -> dict[str, object]:
    return {
        "grains": len(sizes),
        f"median_{measure}": np.median(sizes).round(3) if len(sizes) else np.nan,
        "outliers": round(result.shares.outliers, 4) if result.shares else np.nan,
        "scale_shift": np.abs(values[:, -2:] - values[:, :1]).max().round(4),
        "status": result.status.value,
        "note": result.note,
    }


def _long(
    samples: pd.DataFrame,
    kind: str,
    totals: Mapping[str, np.ndarray],
    values: list[np.ndarray],
    alike: np.ndarray,
    species: np.ndarray,
) -> pd.DataFrame:
    """A row per sample and total. Each names the species outside it that it cannot be told from."""
    rows = samples.loc[samples.index.repeat(len(totals))].reset_index(drop=True)
    rivals = [", ".join(species[(members @ alike) & ~members]) for members in totals.values()]
    return pd.concat(
        [
            rows[["sample"]].assign(**{kind: list(totals) * len(samples)}),
            pd.DataFrame(np.concatenate(values), columns=_VALUES),
            rows.filter(["depth", "grains", "status", "note"]).assign(cannot_be_told_from=rivals * len(samples)),
        ],
        axis=1,
    )
