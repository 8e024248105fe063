"""A converted model: a runtime's files, and export.json, which says what they are and how well they did."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.inference.predictor import Network
from pollen_lab.inference.runtimes import onnx_network, openvino_network
from pollen_lab.inference.runtimes.libraries import ConversionError

FORMAT_VERSION = 1
RECORD_FILE = "export.json"
SOURCE_WEIGHTS_FILE = "model.safetensors"

Runtime = Literal["onnx", "openvino", "openvino-int8"]


class Parity(BaseModel, frozen=True):
    """The largest differences from PyTorch, before any quantisation."""

    box_px: float
    score: float


class Comparison(BaseModel, frozen=True):
    """Headline metrics on the same labelled images. Precision, recall and F1 are around the model's threshold."""

    split: str
    images: int
    grains: int
    synthetic: bool
    processor: str | None  # for INT8, whose arithmetic differs between processors
    pytorch: dict[str, float]
    exported: dict[str, float]
    loss: dict[str, float]  # pytorch minus exported


class Record(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    runtime: Runtime
    size_multiple: int = Field(gt=0, le=1024)
    taxon_count: int
    source_sha256: str  # of the PyTorch weights
    parity: Parity | None = None
    comparison: Comparison | None = None
    sha256: dict[str, str] = {}  # of each file, once written


@dataclass(frozen=True)
class Converted:
    record: Record
    files: dict[str, bytes]

    def noting(self, **facts: object) -> Self:
        return type(self)(self.record.model_copy(update=facts), self.files)

    def network(self, callers: int = 1, usual: tuple[int, int] | None = None) -> Network:
        """`usual` is the height and width of most tiles to come, if that is known."""
        runtime, multiple = self.record.runtime, self.record.size_multiple
        try:
            network: Network = (
                onnx_network.OnnxNetwork(runtime, self.files, multiple, callers)
                if runtime == "onnx"
                else openvino_network.OpenVinoNetwork(runtime, self.files, multiple, callers, usual)
            )
            # OpenVINO's bindings set themselves up on first use, and can deadlock if two threads get there together.
            network(np.zeros((1, *(usual or [4 * multiple] * 2), 3), np.uint8))
            return network
        except UserError:
            raise
        except Exception as error:  # the runtimes' own errors share no narrower base
            raise ConversionError(
                f"The {runtime} model can't be loaded: {str(error)[:300]}. Export it again, or use the run itself."
            ) from error

    def write(self, folder: Path) -> None:
        """The record comes last, so a folder that has one is complete."""
        for name, content in self.files.items():
            with atomic(folder / name) as partial:
                partial.write_bytes(content)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        write_stored(folder / RECORD_FILE, self.noting(sha256=digests).record)


def is_converted(folder: Path) -> bool:
    return (folder / RECORD_FILE).is_file()


def read_record(folder: Path) -> Record:
    return read_stored(_inside(folder, RECORD_FILE), Record)


def read_converted(folder: Path) -> Converted:
    record = read_record(folder)
    names = onnx_network.FILES if record.runtime == "onnx" else openvino_network.FILES
    files = {name: _inside(folder, name).read_bytes() for name in names}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != record.sha256.get(name):
            raise UserError(f"{folder / name} is damaged or was changed. Copy or export the model again.")
    return Converted(record, files)


def source_sha256(folder: Path) -> str:
    with (folder / SOURCE_WEIGHTS_FILE).open("rb") as weights:
        return hashlib.file_digest(weights, "sha256").hexdigest()


def _inside(folder: Path, name: str) -> Path:
    file = folder / name
    if file.is_symlink() or not file.is_file():
        raise UserError(f"{file} is missing, or is a link. Copy the exported folder with all its files.")
    return file
