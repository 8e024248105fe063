"""Times the age model on three cores, against rbacon 3.5.2's default run as recorded on two AMD EPYC cores.

    python scripts/benchmark_age.py FOLDER

FOLDER holds dates/CORE.csv, expected/CORE_ages.csv (rbacon's posterior) and curves/.
"""

import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.palaeo.age.dates import read_dates
from pollen_lab.palaeo.age.fit import fit_ages
from pollen_lab.palaeo.age.settings import AgeSettings

RBACON = {"MSB2K": (26, 7.3), "RLGH3": (44, 6.7), "Dengjiacun": (64, 35), "Shaqu2": (np.nan, np.nan)}  # CPU s, ESS/s
SEEDS = range(3)


def run_command(dates: Path, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """The CPU and wall seconds of the whole command, with its figures."""
    with tempfile.TemporaryDirectory() as out:
        used, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        command = [sys.executable, "-m", "pollen_lab", "age", str(dates), "--out", out]
        subprocess.run(command, check=True, capture_output=True, env=environment)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used, time.perf_counter() - started


def measure(folder: Path, core: str, seed: int) -> dict[str, float]:
    """The fit's time takes in its warm-up, its discarded rounds and its diagnostics."""
    path = folder / "dates" / f"{core}.csv"
    dates, expected = read_dates(path), pd.read_csv(folder / "expected" / f"{core}_ages.csv")
    started = time.process_time()
    ages = fit_ages(dates, AgeSettings(seed=seed)).ages
    rate = ages["ess"].min() / (time.process_time() - started)
    cpu, wall = run_command(path)
    return {
        "lowest ESS": ages["ess"].min(),
        "ESS/CPU s": rate,
        "× rbacon": rate / RBACON[core][1],
        "command CPU s": cpu,
        "wall s": wall,
        "of rbacon's": cpu / RBACON[core][0],
        "worst mean (sd)": ((ages["mean"] - expected["mean"]).abs() / expected["sd"]).max(),
        "width error": (ages.eval("hi95 - lo95") / expected.eval("hi95 - lo95") - 1).abs().mean(),
    }


def main(folder: Path) -> None:
    os.environ["POLLEN_LAB_CURVES"] = str(folder / "curves")
    logging.disable(logging.WARNING)
    smallest = folder / "dates" / "Shaqu2.csv"
    fit_ages(read_dates(smallest), AgeSettings())  # compiles, if that is still to do
    with tempfile.TemporaryDirectory() as empty:
        first, _ = run_command(smallest, os.environ | {"NUMBA_CACHE_DIR": empty})
    print(f"Compiling, on the first run only: {first - run_command(smallest)[0]:.1f} CPU s")
    runs = pd.DataFrame([measure(folder, core, seed) | {"core": core} for core in RBACON for seed in SEEDS])
    print(f"Means of {len(SEEDS)} seeds\n{runs.groupby('core', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
