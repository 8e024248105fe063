"""Quantises an OpenVINO model to 8 bits, and judges whether that keeps the counts."""

import contextlib
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pollen_lab.imaging.tiles import rescale, tile_grid
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.runtimes import openvino_network
from pollen_lab.inference.runtimes.converted import Comparison, Converted
from pollen_lab.inference.runtimes.libraries import ConversionError, library

SAMPLE_PIXELS = 16_000_000  # at the model's scale
CALIBRATION_TILES = 50
FEW_CONVOLUTIONS = 30  # up to here, biases are corrected layer upon layer, which is slow in a deep network
FEWEST_GRAINS = 200  # in evidence: with fewer, a single grain outweighs the limits below
UNDECIDED = (0.2, 0.6)  # the scores among which thresholds lie
LARGEST_LOSS = 0.005  # of any headline metric
LARGEST_COUNT_SHIFT = 0.02


def scaled_sample(images: Iterable[np.ndarray], framing: Framing) -> list[np.ndarray]:
    """The first images, at the model's scale."""
    sample: list[np.ndarray] = []
    for image in images:
        sample.append(rescale(image, framing.scale))
        if sum(scaled[..., 0].size for scaled in sample) >= SAMPLE_PIXELS:
            break
    return sample


def quantise(converted: Converted, sample: Sequence[np.ndarray], framing: Framing) -> Converted:
    """Calibrates on tiles spread over a scaled sample."""
    multiple = converted.record.size_multiple
    tiles = [
        (tile, image)
        for image in sample
        for tile in tile_grid(image.shape[1], image.shape[0], framing.tile, framing.overlap, multiple)
    ]
    if not tiles:
        raise ConversionError("INT8 needs images to calibrate on. Use `pollen-lab export RUN --int8 --data DIR`.")
    chosen = np.random.default_rng(0).permutation(len(tiles))[:CALIBRATION_TILES]
    batches = [tile.pixels(image)[None] for tile, image in (tiles[index] for index in chosen)]
    graph = openvino_network.read_graph(converted.files)
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF has it look for a CUDA compiler
    with contextlib.redirect_stdout(sys.stderr):  # NNCF prints its progress
        nncf = library("nncf")
        nncf.set_log_level(logging.ERROR)
        convolutions = sum("Convolution" in operation.get_type_name() for operation in graph.get_ops())
        # By default ranges are means over the tiles, which clips the rare and strong answers that grains give.
        whole_ranges = nncf.AdvancedQuantizationParameters(
            activations_range_estimator_params=nncf.quantization.range_estimator.RangeEstimatorParametersSet.MINMAX
        )
        try:
            quantised = nncf.quantize(
                graph,
                nncf.Dataset(batches),
                preset=nncf.QuantizationPreset.MIXED,
                subset_size=len(batches),
                fast_bias_correction=convolutions > FEW_CONVOLUTIONS,
                advanced_parameters=whole_ranges,
                ignored_scope=nncf.IgnoredScope(names=_decoding(graph) + _per_tile_weights(graph), validate=False),
            )
        except Exception as error:  # NNCF's and OpenVINO's errors share no narrower base
            raise ConversionError(f"The model can't be quantised: {str(error)[:300]}\nUse it without INT8.") from error

    def stored(graph: Any) -> Converted:
        return Converted(converted.record, openvino_network.as_files(graph)).noting(runtime="openvino-int8")

    networks = converted.network(), stored(quantised).network()
    ratio = odds_ratio(*(np.hstack([network(batch)[1][0].max(1) for batch in batches]) for network in networks))
    return stored(_with_odds_divided(quantised, ratio))


def odds_ratio(in_float: np.ndarray, in_int8: np.ndarray) -> float:
    """How much surer INT8 is of the same undecided candidates. Left so, the model's thresholds would not hold."""
    means = (in_float + in_int8) / 2
    undecided = (means > UNDECIDED[0]) & (means < UNDECIDED[1])
    if undecided.sum() < FEWEST_GRAINS:
        return 1.0
    before, after = in_float[undecided].mean(), in_int8[undecided].mean()
    return float(after / (1 - after) * (1 - before) / before)


def _with_odds_divided(graph: Any, ratio: float) -> Any:
    ops, result = library("openvino.opset13"), graph.output("scores").get_node()
    scores = result.input_value(0)
    whole = ops.add(ops.multiply(scores, np.float32(1 - ratio)), np.float32(ratio))
    levelled = ops.divide(scores, whole).output(0)
    result.input(0).replace_source_output(levelled)
    scores.get_tensor().set_names(set())
    levelled.get_tensor().set_names({"scores"})
    return graph


def _decoding(graph: Any) -> list[str]:
    """The operations that no convolution follows. They turn logits into pixels, which 8 bits can't hold."""
    before_a_convolution, names = set(), []
    for operation in reversed(graph.get_ordered_ops()):
        if "Convolution" in operation.get_type_name() or operation.get_name() in before_a_convolution:
            before_a_convolution |= {source.get_node().get_name() for source in operation.input_values()}
        else:
            names.append(operation.get_friendly_name())
    return names


def _per_tile_weights(graph: Any) -> list[str]:
    """Pollen-YOLO's gates and kernels, and the convolutions that apply them. OpenVINO can't compile them in 8 bits."""
    return [
        operation.get_friendly_name()
        for operation in graph.get_ordered_ops()
        if operation.get_type_name() == "MatMul"
        or ("Convolution" in operation.get_type_name() and _follows_a_product(operation.input_value(1).get_node()))
    ]


def _follows_a_product(operation: Any) -> bool:
    while operation.get_input_size() and operation.get_type_name() != "MatMul":
        operation = operation.input_value(0).get_node()
    return operation.get_type_name() == "MatMul"


def keeps_scores(comparison: Comparison | None) -> bool:
    """Whether a stored comparison speaks for INT8, on the processor that it was made on."""
    return (
        comparison is not None
        and comparison.grains >= FEWEST_GRAINS
        and all(loss <= LARGEST_LOSS for loss in comparison.loss.values())
    )


def count_sample(predictor: Predictor, sample: Sequence[np.ndarray], threshold: float) -> np.ndarray:
    """Grains by image and taxon. The sample is scaled already."""
    unscaled = Predictor(predictor.network, predictor.framing.model_copy(update={"scale": 1.0}))
    seen = (unscaled(image, threshold) for image in sample)
    return np.array([np.bincount(s.best().labels, minlength=s.taxon_scores.shape[1]) for s in seen])


def keeps_counts(in_float: np.ndarray, in_int8: np.ndarray) -> bool:
    """A grain that is lost or gained shifts one count, and one that changes its taxon shifts two."""
    grains = in_float.sum()
    return bool(grains >= FEWEST_GRAINS and abs(in_float - in_int8).sum() <= LARGEST_COUNT_SHIFT * grains)
