"""Manual against automatic counts of the same samples."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import write_json, write_text
from pollen_lab.core.tables import write_table
from pollen_lab.palaeo.age.model import AgeModel
from pollen_lab.palaeo.counts.groups import NOT_POLLEN
from pollen_lab.palaeo.counts.samples import AMOUNTS, match_samples
from pollen_lab.palaeo.counts.table import Counts
from pollen_lab.palaeo.counts.taxa import describe_sum, name_key
from pollen_lab.palaeo.profile import Profile, analyse, by_sample_and_taxon

log = logging.getLogger(__name__)

FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Comparison:
    """`errors`, `p_values` and `exceeds` hold a row per sample and a column per taxon."""

    manual: Profile
    auto: Profile
    values: str
    errors: pd.DataFrame  # (auto − manual) / (auto + manual), 0 where both are 0
    p_values: pd.DataFrame
    exceeds: pd.DataFrame  # whether the shares differ by more than counting error
    taxa: pd.DataFrame
    samples: pd.DataFrame

    def summary(self) -> dict[str, object]:
        manual, auto = (side.zoned[side.tree.boundaries(side.zones)] for side in (self.manual, self.auto))
        same_number = len(manual) == len(auto)
        zoned = self.manual.counts.axis is not None
        dissimilarity = self.samples["squared_chord"].median()
        return {
            "values": self.values,
            "samples": len(self.samples),
            "median_squared_chord": None if np.isnan(dissimilarity) else float(dissimilarity),
            "differences_tested": int(self.p_values.count().sum()),
            "differences_beyond_counting_error": int(self.exceeds.sum(axis=None)),
            "manual_zones": self.manual.zones,
            "auto_zones": self.auto.zones,
            "shared_boundaries": len(np.intersect1d(manual, auto)),
            "zones_agree": bool(same_number and (manual == auto).all()) if zoned else None,
            "zones_agree_within_one_sample": bool(same_number and (abs(manual - auto) <= 1).all()) if zoned else None,
        }

    def save(self, folder: Path) -> None:
        sides = {"manual": self.manual, "auto": self.auto}
        parts = {f"{name}_count": side.counts.values for name, side in sides.items() if not side.counts.are_percentages}
        parts |= {name: side.quantity(self.values).value for name, side in sides.items()}
        parts |= {"error": self.errors, "p_value": self.p_values, "exceeds_counting_error": self.exceeds}
        about = self.manual.counts.samples[["sample", "depth"]]
        zones = pd.concat({name: side.boundaries() for name, side in sides.items()}, names=["count", None])
        write_table(folder / "by_taxon.csv", self.taxa.round(6))
        write_table(folder / "by_sample.csv", self.samples.round(6))
        write_table(folder / "zones.csv", zones.reset_index(level=0))
        write_text(folder / "pollen_sum.txt", describe_sum(self.manual.counts.taxa) + "\n")
        write_json(folder / "summary.json", self.summary())
        write_table(folder / "errors.csv", by_sample_and_taxon(about, parts).round(6))


def compare(
    manual: Counts, auto: Counts, values: str = "percent", model: AgeModel | None = None, zones: int | None = None
) -> Comparison:
    manual, auto = _same_taxa(*_same_samples(manual, auto))
    profiles = analyse(manual, model, zones), analyse(auto, model, zones)
    by_hand, by_model = (profile.quantity(values).value for profile in profiles)
    errors = ((by_model - by_hand) / (by_model + by_hand)).mask(by_model + by_hand == 0, 0.0)
    p_values = _p_values(manual, auto)
    tested = p_values.notna().to_numpy()
    exceeds = np.zeros_like(tested)
    if tested.any():
        exceeds[tested] = stats.false_discovery_control(p_values.to_numpy()[tested]) < FALSE_DISCOVERY_RATE
    flags = pd.DataFrame(exceeds, columns=errors.columns)
    taxa = _by_taxon(by_hand.where(errors.notna()), by_model.where(errors.notna()))
    taxa = taxa.assign(samples_beyond_counting_error=flags.sum()).rename_axis("taxon").reset_index()
    return Comparison(*profiles, values, errors, p_values, flags, taxa, _by_sample(manual, auto))


def _same_samples(manual: Counts, auto: Counts) -> tuple[Counts, Counts]:
    """The samples that both hold, from the top down. What one table knows of a sample serves the other."""
    rows = match_samples(manual.samples, auto.samples)
    if (rows < 0).all():
        raise UserError(f"{manual.path} and {auto.path} share no sample. Give samples the same names or depths.")
    by_depth = match_samples(manual.samples[["depth"]], auto.samples[["depth"]])
    if (crossed := (rows >= 0) & (by_depth >= 0) & (rows != by_depth)).any():
        raise UserError(
            f"Sample {manual.samples['sample'][crossed].iloc[0]} of {manual.path} has the name of one sample of "
            f"{auto.path} and the depth of another. Correct the names, or remove them to pair the samples by depth."
        )
    unpaired = [*manual.samples["sample"][rows < 0], *auto.samples["sample"].drop(rows[rows >= 0])]
    if unpaired:
        log.warning("Left out, as only one table has them: %s.", ", ".join(unpaired))
    manual, auto = manual.take(np.flatnonzero(rows >= 0)), auto.take(rows[rows >= 0])
    position = manual.samples[["depth", "age"]].fillna(auto.samples)
    manual, auto = (
        replace(own, samples=own.samples.fillna(other.samples[[*AMOUNTS, "markers_added"]]).assign(**position))
        for own, other in ((manual, auto), (auto, manual))
    )
    order = np.argsort(position[manual.axis].to_numpy(), kind="stable") if manual.axis else np.arange(len(position))
    return manual.take(order), auto.take(order)


def _same_taxa(manual: Counts, auto: Counts) -> tuple[Counts, Counts]:
    """Both tables over all the taxa of either, with the manual table's spelling, groups and pollen sum."""
    taxa = pd.concat([manual.taxa, auto.taxa], ignore_index=True)
    taxa = taxa[~taxa["name"].map(name_key).duplicated()]
    taxa = taxa[(taxa["group"] != NOT_POLLEN) | taxa["in_sum"]]
    keys = taxa["name"].map(name_key)
    aligned = []
    for counts in (manual, auto):
        values = counts.values.rename(columns=name_key)
        if len(absent := taxa["name"][~keys.isin(values.columns)]):
            log.warning(
                "Counted as 0 in %s, which lacks them (--taxa can merge names): %s.", counts.path, ", ".join(absent)
            )
        values = values.reindex(columns=keys.tolist(), fill_value=0.0).set_axis(taxa["name"].tolist(), axis=1)
        aligned.append(replace(counts, values=values, taxa=taxa))
    return aligned[0], aligned[1]


def _p_values(manual: Counts, auto: Counts) -> pd.DataFrame:
    """Fisher's exact test (twice the smaller tail) of each taxon against the rest of the sum, in the two counts."""
    if manual.are_percentages or auto.are_percentages:
        return manual.values * np.nan
    first, second = (counts.values.round() for counts in (manual, auto))
    first_total, second_total = (
        (grains * ~manual.in_sum).add(grains.loc[:, manual.in_sum].sum(axis=1), axis=0).to_numpy()
        for grains in (first, second)
    )
    testable = (first + second > 0).to_numpy() & ((manual.sums > 0) & (auto.sums > 0)).to_numpy()[:, None]
    seen = first.to_numpy()[testable]
    chance = stats.hypergeom(
        (first_total + second_total)[testable], (first + second).to_numpy()[testable], first_total[testable]
    )
    p_values = np.full(first.shape, np.nan)
    p_values[testable] = np.minimum(2 * np.minimum(chance.cdf(seen), chance.sf(seen - 1)), 1)
    return pd.DataFrame(p_values, columns=first.columns)


def _by_taxon(manual: pd.DataFrame, auto: pd.DataFrame) -> pd.DataFrame:
    """Bias, and Lin's concordance over the samples."""
    bias = auto.mean() - manual.mean()
    covariance = ((manual - manual.mean()) * (auto - auto.mean())).mean()
    return pd.DataFrame(
        {
            "manual_mean": manual.mean(),
            "auto_mean": auto.mean(),
            "bias": bias,
            "relative_bias": bias / manual.mean().where(manual.mean() > 0),
            "concordance": 2 * covariance / (manual.var(ddof=0) + auto.var(ddof=0) + bias**2),
        }
    )


def _by_sample(manual: Counts, auto: Counts) -> pd.DataFrame:
    """Dissimilarities within the sum, and the squared chord that 95% of pairs of counts of one residue stay below."""
    grains = [counts.values.loc[:, counts.in_sum] for counts in (manual, auto)]
    first, second = (side.div(side.sum(axis=1), axis=0).to_numpy() for side in grains)
    chords = _squared_chord(first, second)
    limits = np.full(len(chords), np.nan)
    if not (manual.are_percentages or auto.are_percentages):
        random = np.random.default_rng(0)
        whole = [side.to_numpy().round().astype(int) for side in grains]
        for row in np.flatnonzero(whole[0].any(axis=1) & whole[1].any(axis=1)):
            pooled, size = whole[0][row] + whole[1][row], whole[0][row].sum()
            few = pooled.sum() < 20 * len(pooled)  # then it is quicker to deal grain by grain
            dealt = random.multivariate_hypergeometric(pooled, size, 1000, method="count" if few else "marginals")
            limits[row] = np.quantile(_squared_chord(dealt / size, (pooled - dealt) / (pooled.sum() - size)), 0.95)
    return manual.samples[["sample", "depth"]].assign(
        manual_sum=manual.sums,
        auto_sum=auto.sums,
        bray_curtis=np.abs(first - second).sum(axis=1) / 2,
        squared_chord=chords,
        squared_chord_by_chance=limits,
        exceeds_counting_error=chords > limits + 1e-12,
    )


def _squared_chord(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((np.sqrt(first) - np.sqrt(second)) ** 2).sum(axis=-1)
