"""Opens a network that looks at views of single grains. On a CPU it is converted once, and then needs no torch."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.inference.card import weights_beside
from pollen_lab.inference.opening import has_gpu
from pollen_lab.inference.runtimes.cache import cache_entry, cached
from pollen_lab.inference.runtimes.converted import Converted
from pollen_lab.inference.runtimes.libraries import ConversionError

log = logging.getLogger(__name__)

ViewNetwork = Callable[[np.ndarray], np.ndarray]  # (n, side, side, 3) uint8 to probabilities; any thread may call it

RUNTIMES = ("auto", "pytorch")


def open_view_network(card_file: Path, side: int, runtime: str, callers: int) -> ViewNetwork:
    if runtime not in RUNTIMES:
        raise UserError(f"There is no runtime '{runtime}'. {suggestion(runtime, RUNTIMES)}")
    if runtime == "auto" and not has_gpu():
        made_from = hashlib.sha256(card_file.read_bytes() + weights_beside(card_file).read_bytes()).hexdigest()
        try:
            converted = cached(cache_entry("openvino", made_from), lambda: _convert(card_file, side, made_from))
            network = converted.network(callers, (side, side))
            return lambda views: network(views)[0]
        except (ConversionError, OSError) as error:
            log.warning("Using PyTorch, which is slower than OpenVINO. %s", error)
    from pollen_lab.inference.views_in_torch import TorchViews

    return TorchViews.of(card_file)


def _convert(card_file: Path, side: int, made_from: str) -> Converted:
    from pollen_lab.inference.runtimes.conversion import convert_views  # needs torch

    log.info("Converting %s to OpenVINO, which is done once.", card_file.parent)
    return convert_views(card_file, side, made_from)
