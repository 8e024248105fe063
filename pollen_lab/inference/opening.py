"""Opens a run, a model folder or an exported model, in the fastest runtime that keeps its results."""

import logging
import platform
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast, get_args

import numpy as np

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.imaging.tiles import tile_grid
from pollen_lab.inference.card import CARD_FILE, ModelCard, model_folder, read_card
from pollen_lab.inference.export import convert_run, exports_of, is_traceable, require_convertible
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.predictor import Network, Predictor
from pollen_lab.inference.runtimes import int8
from pollen_lab.inference.runtimes.cache import cache_entry, cached
from pollen_lab.inference.runtimes.converted import (
    SOURCE_WEIGHTS_FILE,
    Converted,
    Runtime,
    is_converted,
    read_converted,
    read_record,
    source_sha256,
)
from pollen_lab.inference.runtimes.libraries import ConversionError
from pollen_lab.inference.runtimes.openvino_network import processor_name

log = logging.getLogger(__name__)

RUNTIMES = ("auto", "pytorch", *get_args(Runtime))
# When preparing a runtime pays for itself. Megapixels are at the model's scale.
QUICKLY_CONVERTED_BYTES = 50_000_000
MEGAPIXELS_FOR_CONVERSION = 30
MEGAPIXELS_FOR_CALIBRATION = 500

GPU_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/kfd"))  # NVIDIA's driver, and AMD's

SampleImages = Callable[[], Iterable[np.ndarray]]


def open_predictor(
    path: Path,
    um_per_px: float | None = None,
    runtime: str = "auto",
    sample_images: SampleImages | None = None,
    *,
    megapixels: float | None = None,
    callers: int = 1,
    usual_size: tuple[int, int] | None = None,
) -> Predictor:
    """`predictor.network.name` is the runtime chosen; passing it back as `runtime` gives the same results.

    `sample_images` yields some of the images to come, to calibrate and check INT8 on; it is called only for that.
    `megapixels` is the size of them all, if known: `auto` then skips what would cost more time than it saves.
    `callers` is the number of threads that will predict at once; they share out the cores.
    `usual_size` is the width and height of most images at the model's scale; those are then searched faster.
    """
    if runtime not in RUNTIMES:
        raise UserError(f"There is no runtime '{runtime}'. {suggestion(runtime, RUNTIMES)}")
    card = read_card(path)
    framing = card.framing_for(um_per_px)
    run = _Run(path, card, framing, sample_images, callers, usual_size)
    if is_converted(model_folder(path)):
        return Predictor(run.network(_exported(model_folder(path), card, runtime)), framing)
    if runtime == "auto":
        return Predictor(run.fastest(np.inf if megapixels is None else megapixels * framing.scale**2), framing)
    if runtime == "pytorch":
        return Predictor(run.in_pytorch(), framing)
    require_convertible(path, cast(Runtime, runtime))
    converted = run.in_int8() if runtime == "openvino-int8" else in_float(path, cast(Runtime, runtime))
    return Predictor(run.network(converted), framing)


def network_for(
    converted: Converted, framing: Framing, usual_size: tuple[int, int] | None, callers: int = 1
) -> Network:
    if usual_size is None:
        return converted.network(callers)
    tile, *_ = tile_grid(*usual_size, framing.tile, framing.overlap, converted.record.size_multiple)
    return converted.network(callers, (tile.height, tile.width))


def in_float(run: Path, runtime: Runtime) -> Converted:
    """The run's conversion, from the cache if it is there."""

    def convert() -> Converted:
        log.info("Converting the model to %s, which is done once.", runtime)
        return convert_run(run, runtime)

    return cached(_entry(run, runtime), convert)


def _entry(run: Path, runtime: Runtime) -> Path:
    card = read_card(run)
    return cache_entry(runtime, source_sha256(model_folder(run)), card.model, len(card.taxa))


def _exported(folder: Path, card: ModelCard, runtime: str) -> Converted:
    converted = read_converted(folder)
    own, taxon_count = converted.record.runtime, converted.record.taxon_count
    if runtime not in ("auto", own):
        raise UserError(f"{folder} is exported for {own}. To use {runtime}, give the run that it came from.")
    if taxon_count != len(card.taxa):
        raise UserError(
            f"{folder / CARD_FILE} names {len(card.taxa)} taxa, but the model has {taxon_count}. Export again."
        )
    return converted


@dataclass
class _Run:
    """The ways to run a model."""

    path: Path
    card: ModelCard
    framing: Framing
    sample_images: SampleImages | None
    callers: int
    usual_size: tuple[int, int] | None

    def network(self, converted: Converted) -> Network:
        return network_for(converted, self.framing, self.usual_size, self.callers)

    def fastest(self, megapixels: float) -> Network:
        if not is_traceable(self.card) or has_gpu():
            return self.in_pytorch()
        try:
            require_convertible(self.path, "openvino")
            proven = self._proven_int8
            if proven and proven.record.comparison and proven.record.comparison.processor == processor_name():
                return self.network(proven)
            if megapixels < MEGAPIXELS_FOR_CONVERSION and self._is_slow_to_convert():
                return self.in_pytorch()
            network = self.network(in_float(self.path, "openvino"))
        except (ConversionError, OSError) as error:
            network = self.in_pytorch()
            log.warning("Using PyTorch, which is slower than OpenVINO. %s", error)
            return network
        return self._int8_if_it_agrees(network) if megapixels >= MEGAPIXELS_FOR_CALIBRATION else network

    def in_pytorch(self) -> Network:
        from pollen_lab.inference.saved import load_model

        return load_model(self.path).predictor().network

    def in_int8(self) -> Converted:
        def calibrate() -> Converted:
            log.info("Calibrating an INT8 model on %d of the images, which is done once.", len(self._sample))
            return int8.quantise(in_float(self.path, "openvino"), self._sample, self.framing)

        return self._proven_int8 or cached(_entry(self.path, "openvino-int8"), calibrate)

    @cached_property
    def _proven_int8(self) -> Converted | None:
        """An export of these very weights that kept the validation scores."""
        for folder in exports_of(self.path, "openvino-int8"):
            try:
                record = read_record(folder)
                fits = record.source_sha256 == source_sha256(model_folder(self.path))
                if fits and record.runtime == "openvino-int8" and int8.keeps_scores(record.comparison):
                    return _exported(folder, self.card, "openvino-int8")
            except UserError as error:
                log.warning("Passing over an export. %s", error)
        return None

    def _int8_if_it_agrees(self, unquantised: Network) -> Network:
        def counts(network: Network) -> np.ndarray:
            return int8.count_sample(Predictor(network, self.framing), self._sample, self.card.threshold)

        expected = counts(unquantised)
        if expected.sum() < int8.FEWEST_GRAINS:
            return unquantised
        try:
            quantised = self.network(self.in_int8())
        except (ConversionError, OSError) as error:
            log.info("INT8 is not used. %s", error)
            return unquantised
        if int8.keeps_counts(expected, counts(quantised)):
            log.info("INT8 keeps the counts of %d grains in a sample of the images.", expected.sum())
            return quantised
        log.info("INT8 is not used: it shifts the counts of %d grains in a sample of the images.", expected.sum())
        return unquantised

    def _is_slow_to_convert(self) -> bool:
        size = (model_folder(self.path) / SOURCE_WEIGHTS_FILE).stat().st_size
        return size > QUICKLY_CONVERTED_BYTES and not is_converted(_entry(self.path, "openvino"))

    @cached_property
    def _sample(self) -> list[np.ndarray]:
        return int8.scaled_sample(self.sample_images(), self.framing) if self.sample_images else []


def has_gpu() -> bool:
    """Asks torch, which is slow to import, only where there are signs of one."""
    apple_silicon = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if not (apple_silicon or shutil.which("nvidia-smi") or any(map(Path.exists, GPU_DEVICES))):
        return False
    from pollen_lab.inference.torch_network import best_device

    return best_device().type != "cpu"
