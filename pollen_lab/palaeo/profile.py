"""Everything that a diagram shows of one core, and its tables."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import write_text
from pollen_lab.core.tables import write_table
from pollen_lab.palaeo.abundance import Abundance, concentrations, influx, percentages
from pollen_lab.palaeo.age.model import AgeModel
from pollen_lab.palaeo.counts.groups import NOT_POLLEN
from pollen_lab.palaeo.counts.table import Counts
from pollen_lab.palaeo.counts.taxa import describe_sum
from pollen_lab.palaeo.zones import Tree, coniss

log = logging.getLogger(__name__)

QUANTITIES = ("percent", "concentration", "influx")


@dataclass(frozen=True)
class Profile:
    counts: Counts
    quantities: dict[str, Abundance]
    zoned: np.ndarray  # the samples that CONISS clusters: those with pollen, if the samples have an order
    tree: Tree
    zones: int

    def quantity(self, name: str) -> Abundance:
        """One of `QUANTITIES`, or an error that says what is needed for it."""
        if name not in QUANTITIES:
            raise UserError(f"'{name}' is not a kind of value. {suggestion(name, QUANTITIES)}")
        if name not in self.quantities:
            raise UserError("Influx needs the samples' depths, and an age model: give --ages.")
        gaps = self.quantities[name].gaps
        if (gaps != "").all():
            raise UserError(f"{self.counts.path} gives no {name}: {gaps.mode()[0]}.")
        return self.quantities[name]

    def boundaries(self) -> pd.DataFrame:
        """The depth, age and name of the samples above and below each boundary between zones."""
        last = self.tree.boundaries(self.zones)
        sides = {"above": self.zoned[last], "below": self.zoned[last + 1]}
        samples = self.counts.samples.round({"age": 1})
        return pd.DataFrame(
            {
                f"{column}_{side}": samples[column].to_numpy()[rows]
                for column in ("depth", "age", "sample")
                for side, rows in sides.items()
            }
        )

    def save(self, folder: Path) -> None:
        samples, taxa = self.counts.samples.round({"age": 1}), self.counts.taxa
        about = samples[["sample", "depth", "age"]].dropna(axis=1, how="all")
        summary = samples.dropna(axis=1, how="all").assign(pollen_sum=self.counts.sums)
        intervals = []
        for name, quantity in self.quantities.items():
            if (quantity.gaps != "").all() and samples["marker_counted"].isna().all():
                continue
            # Charcoal has a concentration, but no share of the pollen.
            shown = (self.counts.groups != NOT_POLLEN) | self.counts.in_sum | (name != "percent")
            parts = {"value": quantity.value, "lo95": quantity.low, "hi95": quantity.high}
            parts = {label: frame.loc[:, shown].round(6) for label, frame in parts.items()}
            write_table(folder / f"{name}.csv", pd.concat([about, parts["value"]], axis=1))
            intervals.append(by_sample_and_taxon(about.assign(quantity=name, unit=quantity.unit), parts))
            if (quantity.gaps != "").any():
                summary[f"no_{name}_because"] = quantity.gaps
        write_table(folder / "intervals.csv", pd.concat(intervals))
        write_table(folder / "samples.csv", summary)
        write_table(folder / "taxa.csv", taxa.assign(in_sum=np.where(taxa["in_sum"], "yes", "no")))
        write_text(folder / "pollen_sum.txt", describe_sum(taxa) + "\n")
        merges = self.tree.broken_stick().assign(height=self.tree.heights[::-1])
        write_table(
            folder / "coniss.csv",
            merges.assign(below_sample=samples["sample"].to_numpy()[self.zoned[self.tree.joins[::-1]]]),
        )
        write_table(folder / "zones.csv", self.boundaries())


def by_sample_and_taxon(about: pd.DataFrame, parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A long table: what is known `about` each sample, a taxon, and its cell in each of `parts`."""
    taxa = next(iter(parts.values())).columns
    rows = about.loc[about.index.repeat(len(taxa))].reset_index(drop=True)
    return rows.assign(
        taxon=np.tile(taxa, len(about)), **{name: part.to_numpy().ravel() for name, part in parts.items()}
    )


def analyse(counts: Counts, model: AgeModel | None = None, zones: int | None = None) -> Profile:
    """With no `model`, the table's own ages serve. With no number of `zones`, the broken stick sets it."""
    depths = counts.samples["depth"].to_numpy()
    if model:
        counts = _dated(counts, model)
    elif counts.axis == "depth" and counts.samples.dropna(subset="age")["depth"].nunique() > 1:
        model = AgeModel.through(depths, counts.samples["age"].to_numpy())
    quantities = {"percent": percentages(counts), "concentration": concentrations(counts)}
    if model:
        quantities["influx"] = influx(counts, model.years_per_cm(depths))
    zoned = np.flatnonzero((counts.sums > 0) & (counts.axis is not None))
    tree = coniss(quantities["percent"].value.loc[zoned, counts.in_sum].to_numpy())
    if zones is not None and not 1 <= zones <= max(len(zoned), 1):
        raise UserError(
            f"--zones must be from 1 to {max(len(zoned), 1)}, the number of samples with a depth and pollen."
        )
    profile = Profile(counts, quantities, zoned, tree, zones or tree.supported_zones())
    _report(profile, model)
    return profile


def _dated(counts: Counts, model: AgeModel) -> Counts:
    depths = counts.samples["depth"].to_numpy()
    if counts.axis != "depth":
        raise UserError(f"--ages needs the samples' depths, which {counts.path} lacks. Give them with --samples.")
    if not model.covers(depths).all():
        log.warning(
            "No age for %d sample(s) beyond the age model (%g to %g cm). "
            "To extrapolate, run `pollen-lab age` with --top %g --bottom %g.",
            *((~model.covers(depths)).sum(), model.top, model.bottom, depths.min(), depths.max()),
        )
    ages = model.summary(depths)
    columns = {"age_lo95": ages["lo95"], "age_hi95": ages["hi95"]} if len(model.knot_ages) > 1 else {}
    return replace(counts, samples=counts.samples.assign(age=ages["mean"], **columns))


def _report(profile: Profile, model: AgeModel | None) -> None:
    samples = profile.counts.samples
    if profile.counts.axis is None:
        log.warning("The samples have no depths or ages, so they are not zoned. Give depths with --samples.")
    told = set()
    for name, quantity in profile.quantities.items():
        for reason, names in samples["sample"].groupby(quantity.gaps):
            if reason and reason not in told:
                told.add(reason)
                log.info(
                    "No %s for %s: %s.", name, "any sample" if len(names) == len(samples) else ", ".join(names), reason
                )
        if name == "concentration" and samples["spores_per_tablet_sd"][quantity.gaps == ""].isna().any():
            log.info("The tablets' standard deviation is not given (--tablet-sd), so intervals leave it out.")
        if name == "influx" and model and len(model.knot_ages) == 1 and (quantity.gaps == "").any():
            log.info("These ages have no draws, so influx intervals leave out age error.")
