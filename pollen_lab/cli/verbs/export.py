import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pollen_lab.core.errors import UserError

if TYPE_CHECKING:
    from pollen_lab.datasets.fields import Dataset


class Format(StrEnum):
    ONNX = "onnx"
    OPENVINO = "openvino"


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, or a model folder.")],
    kind: Annotated[Format, typer.Option("--format", case_sensitive=False, help="The runtime.")] = Format.OPENVINO,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise to 8 bits. For openvino.")] = False,
    data: Annotated[
        Path | None, typer.Option(help="Labelled images to calibrate and score on. Default: the run's own.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the model. Default: one inside the run.")] = None,
) -> None:
    """Convert a model for ONNX Runtime or OpenVINO, measure what it loses, and print its path.

    `eval` and `count` accept that path in place of the run.

    \b
    Example:
      pollen-lab export runs/first --format onnx
    """
    from pollen_lab.datasets.loading import load_dataset
    from pollen_lab.inference.export import require_convertible
    from pollen_lab.inference.runtimes.converted import Runtime

    if int8 and kind is Format.ONNX:
        raise UserError("INT8 is made for OpenVINO only. Use --format openvino --int8, or leave out --int8.")
    runtime: Runtime = "onnx" if kind is Format.ONNX else "openvino-int8" if int8 else "openvino"
    require_convertible(run, runtime)
    dataset = load_dataset(data) if data else _own_data(run)

    from pollen_lab.evaluation.exporting import export_run

    print(export_run(run, runtime, dataset, out))


def _own_data(run: Path) -> "Dataset | None":
    """The data that the run was trained on, split as it was then."""
    from pydantic import ValidationError

    from pollen_lab.inference.card import model_folder
    from pollen_lab.training.data import source_data, task_data
    from pollen_lab.training.run_folder import RunFolder
    from pollen_lab.training.settings import RunSettings

    try:
        settings = RunSettings(**RunFolder(model_folder(run).absolute().parent).stored_config())
        return task_data(source_data(settings), settings)
    except (UserError, OSError, ValidationError) as error:
        reason = "Its config is not one of this release." if isinstance(error, ValidationError) else error
        logging.getLogger(__name__).info("The run's own data is not at hand. %s", reason)
        return None
