"""Runs a converted model in OpenVINO, on the CPU."""

import tempfile
import threading
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pollen_lab.inference.runtimes.libraries import library

GRAPH_FILE, WEIGHTS_FILE = FILES = ("model.xml", "model.bin")
LIGHT_BYTES = 20_000_000  # of weights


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
    """Any thread may call it. The cores are shared out among `callers` simultaneous calls.

    Tiles of the `usual` height and width get a graph of their own, which is a quarter faster than that for any size.
    A light network is compiled anew for each simultaneous call: on one core it then runs in the caller's own thread.
    """

    def __init__(
        self, name: str, files: Mapping[str, bytes], size_multiple: int, callers: int, usual: tuple[int, int] | None
    ) -> None:
        self.name, self.size_multiple = name, size_multiple
        self._files, self._callers, self._usual = files, callers, usual
        self._idle: dict[tuple[int, int] | None, deque[Any]] = {usual: deque(), None: deque()}
        self._shared: dict[tuple[int, int] | None, Any] = {}
        self._compiling = threading.Lock()

    def __call__(self, tiles: np.ndarray) -> Any:
        """A detector's outputs are its boxes and scores."""
        shape = self._usual if tiles.shape[1:3] == self._usual else None
        try:
            request = self._idle[shape].pop()
        except IndexError:
            request = self._compiled(shape).create_infer_request()
        results = [request.infer(tile[None], share_inputs=True).to_tuple() for tile in np.ascontiguousarray(tiles)]
        self._idle[shape].append(request)
        return results[0] if len(results) == 1 else tuple(map(np.concatenate, zip(*results, strict=True)))

    def _compiled(self, shape: tuple[int, int] | None) -> Any:
        with self._compiling:
            if len(self._files[WEIGHTS_FILE]) <= LIGHT_BYTES:
                threads = max(1, cv2.getNumberOfCPUs() // self._callers)
                return self._compile(shape, NUM_STREAMS="1", INFERENCE_NUM_THREADS=threads)
            if shape not in self._shared:
                self._shared[shape] = self._compile(shape, NUM_STREAMS=str(self._callers))
            return self._shared[shape]

    def _compile(self, shape: tuple[int, int] | None, **settings: object) -> Any:
        graph = read_graph(self._files)
        if shape:
            graph.reshape([1, *shape, 3])
        settings |= {
            "INFERENCE_PRECISION_HINT": "f32",  # otherwise bfloat16 or float16, on processors that have them
            "ENABLE_CPU_PINNING": False,  # the cores also decode images
            "ENABLE_HYPER_THREADING": True,
        }
        return library("openvino").Core().compile_model(graph, "CPU", settings)
