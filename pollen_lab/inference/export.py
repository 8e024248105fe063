"""Makes a folder that holds a model for ONNX Runtime or OpenVINO, and stands in for its run."""

import itertools
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, require_unused
from pollen_lab.inference.card import CARD_FILE, ModelCard, model_folder, read_card
from pollen_lab.inference.runtimes import int8
from pollen_lab.inference.runtimes.converted import SOURCE_WEIGHTS_FILE, Converted, Runtime, is_converted
from pollen_lab.inference.runtimes.libraries import ConversionError, require

TRACEABLE = ("pollen_lab.models.yolo11.", "pollen_lab.models.anchored.", "pollen_lab.models.lite.")
LIBRARIES = {"onnx": ("onnx", "onnxruntime"), "openvino": ("openvino",), "openvino-int8": ("openvino", "nncf")}
FOLDER_PREFIX = "export-"


def require_convertible(run: Path, runtime: Runtime) -> None:
    """Refuses, without loading the model, what can't be converted."""
    if is_converted(model_folder(run)):
        raise UserError(f"{run} is an exported model already. Give the run that it came from.")
    card = read_card(run)
    if not is_traceable(card):
        raise ConversionError(
            f"{run} holds {card.model.get('name', 'a model')}, which runs only in PyTorch: give the run itself to "
            "`count` and `eval`. Pollen-Lite, YOLO11, Pollen-YOLO, YOLOv4 and YOLOv7 can be converted."
        )
    require(*LIBRARIES[runtime])


def is_traceable(card: ModelCard) -> bool:
    return str(card.model.get("_target_")).startswith(TRACEABLE)


def convert_run(
    run: Path, runtime: Runtime, calibration_images: Iterable[np.ndarray] = (), um_per_px: float | None = None
) -> Converted:
    """The run's model for this runtime, checked against PyTorch. INT8 needs images like those it was trained on."""
    require_convertible(run, runtime)
    from pollen_lab.inference.runtimes.conversion import convert

    if runtime != "openvino-int8":
        return convert(model_folder(run), runtime)
    framing = read_card(run).framing_for(um_per_px)
    return int8.quantise(
        convert(model_folder(run), "openvino"), int8.scaled_sample(calibration_images, framing), framing
    )


def new_export_folder(run: Path, runtime: Runtime) -> Path:
    """export-onnx inside the run, or export-onnx-2 if that is taken, and so on."""
    names = (f"{FOLDER_PREFIX}{runtime}" + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    return next(folder for name in names if not (folder := _around(run) / name).exists())


def exports_of(run: Path, runtime: Runtime) -> list[Path]:
    """The exports in their default places: in the run and in its model folder, whichever of them is given."""
    model = model_folder(run).resolve()
    places = [model.parent, model] if model.name == "model" else [model]
    return [
        found for place in places for found in sorted(place.glob(f"{FOLDER_PREFIX}{runtime}*")) if is_converted(found)
    ]


def write_export(run: Path, converted: Converted, out: Path) -> None:
    """With all that the model folder holds but the PyTorch weights. The card comes last, and makes it a model."""
    require_unused(out)
    source = model_folder(run)
    for file in _files(source):
        if file not in (source / SOURCE_WEIGHTS_FILE, source / CARD_FILE):
            _copy(file, out / file.relative_to(source))
    converted.write(out)
    _copy(source / CARD_FILE, out / CARD_FILE)


def _around(run: Path) -> Path:
    return run.parent if run.is_file() else run


def _files(folder: Path) -> list[Path]:
    """Without hidden files and earlier exports."""
    files = []
    for entry in sorted(folder.glob("[!.]*")):
        if entry.is_symlink():
            raise UserError(f"{entry} is a link, which an export does not follow. Put a copy in its place.")
        if not is_converted(entry):
            files += _files(entry) if entry.is_dir() else [entry]
    return files


def _copy(source: Path, target: Path) -> None:
    with atomic(target) as partial:
        shutil.copyfile(source, partial)
