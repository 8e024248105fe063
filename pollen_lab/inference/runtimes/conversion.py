"""Traces a PyTorch network into a graph, and checks that it computes the same."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pollen_lab.inference.predictor import Network
from pollen_lab.inference.runtimes import onnx_network, openvino_network
from pollen_lab.inference.runtimes.converted import Converted, Parity, Record, Runtime, source_sha256
from pollen_lab.inference.runtimes.libraries import ConversionError, library
from pollen_lab.inference.saved import load_model
from pollen_lab.inference.torch_network import TorchNetwork, as_input
from pollen_lab.inference.views_in_torch import TorchViews

# Batch, then height and width in size multiples. A shape that got fixed in tracing shows up on the others.
TRACED_SHAPE = (2, 4, 6)
CHECKED_SHAPES = ((3, 1, 2), (1, 7, 5))
# Wide enough for the rounding errors that a deep, barely trained model builds up.
SCORE_TOLERANCE = 0.005
LOGIT_TOLERANCE = 4 * SCORE_TOLERANCE  # the same, at a probability of a half
BOX_TOLERANCE_PX, BOX_TOLERANCE_SHARE = 0.1, 0.005
ONNX_OPSET = 18
IN_PYTORCH = "The run itself still works, in PyTorch."


class _FromPixels(nn.Module):
    def __init__(self, network: TorchNetwork) -> None:
        super().__init__()
        self.detector = network.detector

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        boxes, scores = self.detector.predict(as_input(tiles))
        return boxes, scores


def convert(folder: Path, runtime: Runtime) -> Converted:
    """The detector of a model folder, in float32, for tiles of any size."""
    model = load_model(folder)
    reference = TorchNetwork(model.detector, torch.device("cpu"))
    trace = _to_onnx if runtime == "onnx" else _to_openvino
    record = Record(
        runtime=runtime,
        size_multiple=reference.size_multiple,
        taxon_count=len(model.card.taxa),
        source_sha256=source_sha256(folder),
    )
    example = torch.from_numpy(_test_pattern(TRACED_SHAPE, reference.size_multiple))
    with _converting(folder, runtime):
        # Tracing takes a second where torch.export takes many. Its warnings are of what the parity check tests.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            converted = Converted(record, trace(_FromPixels(reference).eval(), example))
        return converted.noting(parity=check_parity(converted.network(), reference))


def convert_views(card_file: Path, side: int, made_from: str) -> Converted:
    """A classifier or an outline network, for OpenVINO. Logits are compared, as probabilities may be all 0 or 1."""
    reference, views = TorchViews.of(card_file), _test_pattern((3, 1, 1), side)
    record = Record(runtime="openvino", size_multiple=1, taxon_count=0, source_sha256=made_from)
    with _converting(card_file.parent, "openvino"):
        converted = Converted(record, reference.for_openvino(views[:1]))
        answers = converted.network(1, (side, side))(views[1:])[0], reference(views[1:])
        logits, true_logits = (np.log((p + 1e-4) / (1 - p + 1e-4)) for p in answers)
        if not abs(logits - true_logits).max() <= LOGIT_TOLERANCE:
            raise ValueError("the converted network differs from the trained one")
        return converted


@contextmanager
def _converting(folder: Path, runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except ConversionError:
        raise
    except Exception as error:  # a converter raises whatever the operator that it lacks leads to
        reason = " ".join(str(error).split())[:300]
        raise ConversionError(f"{folder} can't be converted to {runtime}: {reason}\n{IN_PYTORCH}") from error


def check_parity(network: Network, reference: Network) -> Parity:
    box_px = score = 0.0
    for shape in CHECKED_SHAPES:
        tiles = _test_pattern(shape, reference.size_multiple)
        (boxes, scores), (true_boxes, true_scores) = network(tiles), reference(tiles)
        sides = np.tile(true_boxes[..., 2:] - true_boxes[..., :2], 2)
        if not (
            (boxes.shape, scores.shape) == (true_boxes.shape, true_scores.shape)
            and (abs(boxes - true_boxes) <= BOX_TOLERANCE_PX + BOX_TOLERANCE_SHARE * sides).all()
            and (abs(scores - true_scores) <= SCORE_TOLERANCE).all()
        ):
            raise ConversionError(
                f"The converted model differs from PyTorch on tiles of {tiles.shape[2]} × {tiles.shape[1]} px, "
                f"so it is not kept. {IN_PYTORCH}"
            )
        box_px = max(box_px, float(abs(boxes - true_boxes).max()))
        score = max(score, float(abs(scores - true_scores).max()))
    return Parity(box_px=box_px, score=score)


def _test_pattern(shape: tuple[int, int, int], multiple: int) -> np.ndarray:
    """Blobs of about a grain's size."""
    batch, rows, columns = shape
    coarse = np.random.default_rng(0).integers(0, 256, (batch, 3 * rows, 3 * columns, 3), np.uint8)
    return np.stack([cv2.resize(tile, (columns * multiple, rows * multiple)) for tile in coarse])


def _to_onnx(module: nn.Module, example: Tensor) -> dict[str, bytes]:
    per_candidate = {0: "batch", 1: "candidates"}
    graph = io.BytesIO()
    torch.onnx.export(
        module,
        (example,),
        graph,  # type: ignore[arg-type]
        input_names=["tiles"],
        output_names=["boxes", "scores"],
        dynamic_axes={"tiles": {0: "batch", 1: "height", 2: "width"}, "boxes": per_candidate, "scores": per_candidate},
        opset_version=ONNX_OPSET,
        dynamo=False,
    )
    return {onnx_network.GRAPH_FILE: graph.getvalue()}


def _to_openvino(module: nn.Module, example: Tensor) -> dict[str, bytes]:
    openvino = library("openvino")
    example = example[:1]  # Pollen-YOLO's kernels differ by tile, and only for one tile are they a fast convolution
    traced = torch.jit.trace(module, example, check_trace=False)
    graph = openvino.convert_model(traced, example_input=example, input=[([1, -1, -1, 3], openvino.Type.u8)])
    for port, name in zip(graph.inputs + graph.outputs, ("tiles", "boxes", "scores"), strict=True):
        port.get_tensor().set_names({name})
    return openvino_network.as_files(graph)
