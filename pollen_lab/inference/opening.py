"""Opens a run, a model folder or an exported model in a runtime."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.inference.predictor import Predictor

RUNTIMES = ("auto", "pytorch")


def open_predictor(
    path: Path,
    um_per_px: float | None = None,
    runtime: str = "auto",
    sample_images: Callable[[], Iterable[np.ndarray]] | None = None,
) -> Predictor:
    """`predictor.network.name` is the runtime chosen; passing it back as `runtime` gives the same results."""
    if runtime not in RUNTIMES:
        raise UserError(f"There is no runtime '{runtime}'. {suggestion(runtime, RUNTIMES)}")
    from pollen_lab.inference.saved import load_model

    return load_model(path).predictor(um_per_px)
