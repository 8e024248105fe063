"""Opens a network that looks at views of single grains. On a CPU it is converted once, and then needs no torch."""

import hashlib
import logging
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pollen_lab import __version__
from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import cache_folder
from pollen_lab.inference.card import weights_beside
from pollen_lab.inference.opening import has_gpu
from pollen_lab.inference.runtimes.cache import cached
from pollen_lab.inference.runtimes.converted import Converted, Record
from pollen_lab.inference.runtimes.openvino_network import OpenVinoNetwork

log = logging.getLogger(__name__)

ViewNetwork = Callable[[np.ndarray], np.ndarray]  # (n, side, side, 3) uint8 to probabilities; any thread may call it

RUNTIMES = ("auto", "pytorch")
TOLERANCE = 0.005  # between a converted network's probabilities and PyTorch's


def open_view_network(card_file: Path, side: int, runtime: str, callers: int) -> ViewNetwork:
    if runtime not in RUNTIMES:
        raise UserError(f"There is no runtime '{runtime}'. {suggestion(runtime, RUNTIMES)}")
    made_from = hashlib.sha256(card_file.read_bytes() + weights_beside(card_file).read_bytes()).hexdigest()
    if runtime == "auto" and not has_gpu():
        entry = cache_folder() / "runtimes" / f"views-{made_from[:24]}-{__version__}-{version('openvino')}"
        example = np.random.default_rng(0).integers(0, 256, (1, side, side, 3), np.uint8)
        try:
            network = _in_openvino(cached(entry, lambda: _convert(card_file, example, made_from)), callers)
            network(example)  # before threads share it
            return network
        except UserError:
            raise
        except Exception as error:  # a converter raises whatever the operator that it lacks leads to
            log.warning("Using PyTorch, which is slower than OpenVINO: %s", " ".join(str(error).split())[:300])
    from pollen_lab.inference.views_in_torch import TorchViews

    return TorchViews.of(card_file)


def _in_openvino(converted: Converted, callers: int) -> ViewNetwork:
    network = OpenVinoNetwork("openvino", converted.files, 1, callers)
    return lambda views: network(views)[0]


def _convert(card_file: Path, example: np.ndarray, made_from: str) -> Converted:
    from pollen_lab.inference.views_in_torch import TorchViews

    log.info("Converting %s to OpenVINO, which is done once.", card_file.parent)
    reference = TorchViews.of(card_file)
    record = Record(runtime="openvino", size_multiple=1, taxon_count=0, source_sha256=made_from)
    converted, other = Converted(record, reference.for_openvino(example)), 255 - example
    if not abs(_in_openvino(converted, 1)(other) - reference(other)).max() <= TOLERANCE:
        raise ValueError("the converted network differs from the trained one")
    return converted
