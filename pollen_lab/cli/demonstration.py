"""The whole chain, from training to a dated diagram, on a synthetic profile whose truth is known."""

import itertools
import logging
import math
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, require_unused
from pollen_lab.counting import count
from pollen_lab.datasets.synthetic import MARKER, cached_slides, draw_field
from pollen_lab.datasets.synthetic.slides import GRAINS_PER_MM2
from pollen_lab.inference.card import read_card
from pollen_lab.palaeo.age.settings import AgeSettings
from pollen_lab.palaeo.counts.table import CountOptions
from pollen_lab.palaeo.profile import Profile
from pollen_lab.palaeo.shaqu import SyntheticProfile, simulate_shaqu
from pollen_lab.reports.cores.age_depth import date_core
from pollen_lab.reports.cores.comparison import compare_counts
from pollen_lab.reports.cores.diagram import diagram_core
from pollen_lab.reports.count_report import write_count_report

log = logging.getLogger(__name__)

UM_PER_PX = 0.5
FRAME_PX, STEP_PX = 1000, 900


def run_demo(out: Path, minutes: float, model: Path | None, grains: int, seed: int) -> str:
    """Returns a summary for the user."""
    require_unused(out)
    if model and MARKER not in read_card(model).taxa:
        raise UserError(f"{model} does not know the '{MARKER}'. Give the `run` folder of an earlier demo.")
    model = model or _train(out / "run", minutes)
    truth, profile = out / "truth", draw_core(out, grains, seed)
    counted = count(model, out / "scans", out / "count", samples=truth / "samples.csv", um_per_px=UM_PER_PX)
    page = write_count_report(counted)
    date_core(truth / "dates.csv", out / "ages", AgeSettings(top=profile.samples["depth"].min()))
    dated = diagram_core(counted.folder, out / "diagram", ages=out / "ages")
    options = CountOptions(samples=truth / "samples.csv")
    summary = compare_counts(truth / "counts.csv", counted.folder, out / "comparison", options, out / "ages").summary()
    return "\n".join(
        [
            "\nAll of this is synthetic, and says nothing about real pollen. Against the truth:",
            f"  grains: {len(counted.grains):,} counted of {profile.counts.iloc[:, 1:].sum(axis=None):,}",
            f"  zones: {summary['auto_zones']} against {summary['manual_zones']}, "
            f"with {summary['shared_boundaries']} boundaries in the same place",
            f"  counts off by more than counting error: {summary['differences_beyond_counting_error']} "
            f"of {summary['differences_tested']}",
            f"  ages: off by {_age_error(dated, profile.truth):.0f} years on average",
            f"Counts: {page}",
            f"Diagram: {out / 'diagram' / 'diagram.png'}",
            f"The truth (as 'Manual') beside it: {out / 'comparison' / 'diagrams.png'}",
        ]
    )


def draw_core(out: Path, grains: int, seed: int) -> SyntheticProfile:
    """Writes `out`/scans, and the true counts, the sample sheet and the dates to `out`/truth."""
    profile = simulate_shaqu(seed, grains)
    profile.save(out / "truth")
    for number, (sample, taxa) in enumerate(profile.counts.set_index("sample").iterrows()):
        log.info("Drawing the synthetic slide of %s", sample)
        _scan(out / "scans" / str(sample), np.random.default_rng([seed, number, 2]), taxa.index.repeat(taxa).tolist())
    return profile


def _train(run: Path, minutes: float) -> Path:
    from pollen_lab.cli.composing import compose
    from pollen_lab.cli.scripting import train

    slides = cached_slides(**compose().data.slides, marker=True)
    return train("model=pollen_lite", f"data.root={slides}", f"run_dir={run}", f"schedule.max_minutes={minutes}")


def _scan(folder: Path, rng: np.random.Generator, taxa: list[str]) -> None:
    """Draws one slide, and photographs it as a motorised stage would: in overlapping fields, named by position."""
    side = 1000 * math.sqrt(len(taxa) / GRAINS_PER_MM2) / UM_PER_PX
    starts = range(0, max(1, round(side / STEP_PX)) * STEP_PX, STEP_PX)
    slide = draw_field(rng, taxa, starts[-1] + FRAME_PX, starts[-1] + FRAME_PX, UM_PER_PX).planes[0]
    for x, y in itertools.product(starts, starts):
        with atomic(folder / f"x{x * UM_PER_PX:g} y{y * UM_PER_PX:g}.jpg") as partial:
            Image.fromarray(slide[y : y + FRAME_PX, x : x + FRAME_PX]).save(partial, quality=92, subsampling=0)


def _age_error(dated: Profile, truth: pd.DataFrame) -> float:
    return (dated.counts.samples.set_index("sample")["age"] - truth.set_index("sample")["age"]).abs().mean()
