"""A fitted age model: posterior draws that give ages and accumulation rates at any depth."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.core.tables import read_table
from pollen_lab.palaeo.age.sections import Sections, inside_slump
from pollen_lab.palaeo.units import read_depths, years_per_unit

FORMAT_VERSION = 1
DRAWS_FILE = "draws.npz"


@dataclass(frozen=True)
class AgeModel:
    sections: Sections
    knot_ages: np.ndarray  # [draw, knot], in cal BP
    memory: np.ndarray  # [draw]
    top: float
    bottom: float

    def covers(self, depths: np.ndarray) -> np.ndarray:
        return (depths >= self.top) & (depths <= self.bottom)

    def ages(self, depths: np.ndarray) -> np.ndarray:
        """`[draw, depth]`; NaN beyond the model."""
        return np.where(self.covers(depths), self.sections.ages(self.knot_ages, depths), np.nan)

    def years_per_cm(self, depths: np.ndarray) -> np.ndarray:
        """`[draw, depth]`; NaN beyond the model, and in a slump, which took no time."""
        section, _ = self.sections.locate(depths)
        slopes = (self.knot_ages[:, section + 1] - self.knot_ages[:, section]) / np.diff(self.sections.knots)[section]
        return np.where(self.covers(depths) & ~inside_slump(depths, self.sections.slumps), slopes, np.nan)

    def summary(self, depths: np.ndarray) -> pd.DataFrame:
        ages = np.ascontiguousarray(self.ages(depths).T)
        low, median, high = np.quantile(ages, [0.025, 0.5, 0.975], axis=1)
        columns = {"mean": ages.mean(axis=1), "median": median, "lo95": low, "hi95": high, "sd": ages.std(axis=1)}
        return pd.DataFrame({"depth": depths} | {name: values.round(2) for name, values in columns.items()})

    @classmethod
    def through(cls, depths: np.ndarray, ages: np.ndarray) -> "AgeModel":
        """Straight lines between ages that come from elsewhere, as a model of one draw."""
        line = pd.Series(ages).groupby(depths).mean().dropna()
        knots = line.index.to_numpy()
        return cls(Sections(knots, np.empty((0, 2))), line.to_numpy()[None], np.zeros(1), knots[0], knots[-1])

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            np.savez(
                partial,
                format_version=FORMAT_VERSION,
                knots=self.sections.knots,
                slumps=self.sections.slumps,
                knot_ages=self.knot_ages,
                memory=self.memory,
                extent=[self.top, self.bottom],
            )

    @classmethod
    def load(cls, path: Path) -> "AgeModel":
        try:
            with path.open("rb") as file, np.load(file) as saved:
                if saved["format_version"] > FORMAT_VERSION:
                    raise UserError(f"{path} was written by a later pollen-lab. Upgrade to read it.")
                sections = Sections(saved["knots"], saved["slumps"])
                return cls(sections, saved["knot_ages"], saved["memory"], *saved["extent"])
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} holds no age model. Run `pollen-lab age` again.") from error


def read_age_model(path: Path) -> AgeModel:
    """From the folder that `pollen-lab age` wrote, its `ages.csv`, or any table of depths and ages."""
    path = path / "ages.csv" if path.is_dir() else path
    if path.name in {"ages.csv", DRAWS_FILE} and path.with_name(DRAWS_FILE).exists():
        return AgeModel.load(path.with_name(DRAWS_FILE))
    names = ("mean", "wmean", "median", "best", "age", "age cal bp", "age cal yr bp", "age bp", "cal bp", "age ka")
    table = read_table(path, ["depth", *names]).without_totals()
    column = table.find(*names) or table.require("age")
    depths = read_depths(table)
    if depths is None or len(set(depths)) < 2:
        raise UserError(f"{path} needs a column called 'depth', with two depths or more.")
    return AgeModel.through(depths, table.numbers(column) * (years_per_unit(column) or 1))
