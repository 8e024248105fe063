"""A run on generated slides is a demonstration: it gets a short budget, and says what was cut."""

import logging

import pandas as pd
import yaml

from pollen_lab.core.files import read_json, read_text, shipped_folder
from pollen_lab.inference.framing import Framing
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings

log = logging.getLogger(__name__)


def with_demo_budget(settings: RunSettings) -> RunSettings:
    if settings.data.root or settings.schedule.has_budget or not settings.data.demo_minutes:
        return settings
    log.info("The demo's size and budget are cut to fit %g minutes.", settings.data.demo_minutes)
    return settings.changed({"schedule.max_minutes": settings.data.demo_minutes})


def demo_notes(settings: RunSettings, framing: Framing) -> list[str]:
    """What the run did against Table 3, and Table 3's cost here, scaled up from the measured pace."""
    if settings.data.root or settings.schedule.name == "paper":
        return []
    folder = RunFolder(settings.run_dir)
    history, record = pd.read_csv(folder.history), read_json(folder.record)
    paper = yaml.safe_load(read_text(shipped_folder("conf") / "schedule" / "paper.yaml"))
    note = (
        f"The demo's size and budget were cut to fit: {settings.data.slides.fields} synthetic fields, "
        f"{history['epoch'].iloc[-1]:.1f} epochs of {framing.window} px windows."
    )
    minutes_per_epoch = (history["minutes"].diff() / history["epoch"].diff()).median()
    if pd.notna(minutes_per_epoch):
        hours = minutes_per_epoch * paper["epochs"] * (paper["window"] / framing.window) ** 2 / 60
        note += (
            f" At this pace, the paper's schedule (schedule=paper: {paper['epochs']} epochs at {paper['window']} px) "
            f"would take about {f'{hours / 24:,.0f} days' if hours > 48 else f'{hours:.1f} hours'} on this "
            f"{record['device']} and these slides."
        )
    return [note]
