"""Runs a converted model in ONNX Runtime, on the CPU."""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from pollen_lab.inference.runtimes.libraries import library

GRAPH_FILE = "model.onnx"
FILES = (GRAPH_FILE,)


class OnnxNetwork:
    """Any thread may call it. The cores are shared out among `callers` simultaneous calls."""

    def __init__(self, name: str, files: Mapping[str, bytes], size_multiple: int, callers: int) -> None:
        self.name, self.size_multiple = name, size_multiple
        _require_self_contained(files[GRAPH_FILE])
        runtime = library("onnxruntime")
        runtime.disable_telemetry_events()  # for the builds that report through Windows' event tracing
        options = runtime.SessionOptions()
        options.intra_op_num_threads = max(1, cv2.getNumberOfCPUs() // callers)
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores also decode images
        self.session = runtime.InferenceSession(files[GRAPH_FILE], options, providers=["CPUExecutionProvider"])

    def __call__(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, scores = self.session.run(["boxes", "scores"], {"tiles": tiles})
        return boxes, scores


def _require_self_contained(graph: bytes) -> None:
    """ONNX lets a tensor, or a vendor's operator, name a file to load."""
    onnx = library("onnx")
    for part in _parts(onnx.load_model_from_string(graph)):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location == part.EXTERNAL):
            raise ValueError(f"its tensor '{part.name}' lies in another file")
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise ValueError(f"its operator '{part.domain}.{part.op_type}' is not standard ONNX")


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message and all that are nested in it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for nested in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(nested)
