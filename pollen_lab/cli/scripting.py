"""Training from a notebook or a script.

from pollen_lab.cli.scripting import train
run = train("model=pollen_lite", "data.root=my_data", "schedule.max_minutes=5")
"""

import time
from pathlib import Path

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.cli.main import show_log
from pollen_lab.cli.processes import run


def train(*overrides: str) -> Path:
    """One run, from the overrides that train.py takes. Returns its folder."""
    show_log()
    settings = run_settings(compose(overrides))
    run(settings, time.time())
    return settings.run_dir
