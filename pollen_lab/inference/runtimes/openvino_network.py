"""Runs a converted model in OpenVINO, on the CPU."""

import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.inference.runtimes.libraries import library

GRAPH_FILE, WEIGHTS_FILE = FILES = ("model.xml", "model.bin")


def as_files(graph: Any) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        library("openvino").save_model(graph, Path(folder, GRAPH_FILE), compress_to_fp16=False)
        return {name: Path(folder, name).read_bytes() for name in FILES}


def read_graph(files: Mapping[str, bytes]) -> Any:
    """From memory, and only as OpenVINO's own format: the others that it would recognise can name further files."""
    if not files[GRAPH_FILE].startswith(b"<?xml"):
        raise ValueError(f"{GRAPH_FILE} is not an OpenVINO graph")
    return library("openvino").Core().read_model(files[GRAPH_FILE], files[WEIGHTS_FILE])


def processor_name() -> str:
    return library("openvino").Core().get_property("CPU", "FULL_DEVICE_NAME").strip()


class OpenVinoNetwork:
    """Any thread may call it. The cores are shared out among `callers` simultaneous calls; further ones wait."""

    def __init__(self, name: str, files: Mapping[str, bytes], size_multiple: int, callers: int) -> None:
        self.name, self.size_multiple = name, size_multiple
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # otherwise bfloat16 or float16, on processors that have them
            "NUM_STREAMS": str(callers),
            "ENABLE_CPU_PINNING": False,  # the cores also decode images
            "ENABLE_HYPER_THREADING": True,
        }
        self.compiled = library("openvino").Core().compile_model(read_graph(files), "CPU", settings)
        self._per_thread = threading.local()

    def __call__(self, tiles: np.ndarray) -> Any:
        if not hasattr(self._per_thread, "request"):
            self._per_thread.request = self.compiled.create_infer_request()
        results = [self._per_thread.request.infer([np.ascontiguousarray(tile[None])]).to_tuple() for tile in tiles]
        return tuple(map(np.concatenate, zip(*results, strict=True)))  # a detector's are its boxes and scores
