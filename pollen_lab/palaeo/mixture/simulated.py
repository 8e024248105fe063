"""A synthetic core of birch pollen sizes, to try `pollen-lab unmix` on."""

from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.files import require_unused
from pollen_lab.core.tables import write_table
from pollen_lab.palaeo.mixture.references import BIRCHES, PAPERS_SPECIES


def simulate_birch_core(folder: Path | str, samples: int = 100, grains: int = 50, seed: int = 0) -> None:
    """Writes sizes.csv, samples.csv and truth.csv: a sample each cm, with dwarf birch rising in a cold phase."""
    folder, random, references = Path(folder), np.random.default_rng(seed), BIRCHES.chosen(PAPERS_SPECIES)
    require_unused(folder)
    sheet = pd.DataFrame({"sample": [f"S{n + 1}" for n in range(samples)], "depth": 560.5 + np.arange(samples)})
    dwarf = np.interp(np.linspace(0, 1, samples), [0.53, 0.56, 0.8], [0.08, 0.65, 0.1])
    shares = np.column_stack([dwarf, 0.6 * (1 - dwarf), 0.4 * (1 - dwarf)])
    model = references.model("width")
    widths = [model.simulate(np.append(0.985 * row, 0.015), (random.poisson(grains),), random) for row in shares]
    sizes = pd.DataFrame({"sample": sheet["sample"].repeat(list(map(len, widths))), "width": np.concatenate(widths)})
    write_table(folder / "sizes.csv", sizes.assign(area=0.74 * sizes["width"] ** 2).round(2))
    write_table(folder / "samples.csv", sheet)
    write_table(folder / "truth.csv", sheet.join(pd.DataFrame(shares, columns=references.species)).round(4))
