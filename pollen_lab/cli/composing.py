"""Hydra's side of training: from overrides to checked settings."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast
from unittest import mock

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.errors import ConfigCompositionException, HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pollen_lab.core.errors import UserError, suggestion, validated
from pollen_lab.core.files import read_text, shipped_folder
from pollen_lab.training.run_folder import RunFolder, flattened
from pollen_lab.training.settings import RunSettings, was_launched

TEXT_KEYS = (
    "data.root",
    "data.backgrounds",
    "data.group",
    "run_dir",
    "sweep_dir",
    "init_from",
    "resume",
    "logger.group",
)


def run_with_hydra(task: Callable[[DictConfig], Any], arguments: Sequence[str]) -> None:
    """Calls the task with the composed config, once or, after `-m`, once per job."""
    arguments = sorted(map(quoted, arguments), key=lambda argument: argument not in ("-m", "--multirun"))
    _refuse_changes_on_resume(arguments)
    _register_experiments()
    application = hydra.main(str(shipped_folder("conf")), "config", version_base="1.3")(task)
    with (
        _plain_errors(arguments),
        mock.patch("hydra._internal.core_plugins.file_config_source.open", _open_config, create=True),
        mock.patch.object(sys, "argv", [sys.argv[0], *arguments]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
    ):
        application()


def compose(overrides: Sequence[str] = ()) -> DictConfig:
    _register_experiments()
    with hydra.initialize_config_dir(str(shipped_folder("conf")), version_base="1.3"):
        return hydra.compose("config", [quoted(override) for override in overrides])


def run_settings(config: DictConfig) -> RunSettings:
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    if values["resume"]:
        values = RunFolder(Path(values["resume"]).expanduser()).stored_config() | {"run_dir": values["resume"]}
    _require_parts_of_task(values)
    if values.get("backbone") and "backbone" not in values["model"]:
        raise UserError(
            f"model={values['model'].get('name')} has its own backbone. `backbone` is for YOLO11 and Pollen-YOLO."
        )
    if not values["run_dir"] and values["trainer"]["num_nodes"] * values["trainer"]["devices"] > 1 and was_launched():
        raise UserError("Give a run_dir, so that all the processes work in one folder.")
    values["run_dir"] = values["run_dir"] or _new_run_dir(values["model"].get("name", "model"))
    for section, key in (
        (values, "run_dir"),
        (values, "init_from"),
        (values["data"], "root"),
        (values["data"], "backgrounds"),
    ):
        section[key] = section[key] and Path(section[key]).expanduser().resolve()
    return validated(RunSettings, {name: values[name] for name in RunSettings.model_fields if name in values})


def _require_parts_of_task(values: dict[str, Any]) -> None:
    task = values["task"].get("name")
    if (task == "outline") != bool(values.get("outline")):
        raise UserError("`outline` chooses the network of task=outline, and of no other task: light or deeplabv3.")
    if task in ("selector", "outline") and (values.get("backbone") or "_target_" in values["model"]):
        setting = "classifier.backbone=TIMM_NAME" if task == "selector" else "outline=light or outline=deeplabv3"
        raise UserError(f"`model` and `backbone` are for detectors. With task={task}, give {setting}.")


def _register_experiments() -> None:
    for file in shipped_folder("experiments").glob("*.yaml"):
        ConfigStore.instance().store(file.stem, OmegaConf.load(file), group="experiment", package="_global_")


def _refuse_changes_on_resume(arguments: Sequence[str]) -> None:
    if len(arguments) > 1 and any(argument.startswith("resume=") for argument in arguments):
        raise UserError(
            "resume=RUN takes every setting from that run, so give nothing beside it. To go on with other "
            "trainer or logger settings, repeat the run's own command with them."
        )


def _open_config(path: str, **_: str) -> io.StringIO:
    """Hydra itself reads only UTF-8, and overlooks the `# @package` line after a byte order mark."""
    stream = io.StringIO(read_text(Path(path)), newline=None)
    stream.name = path  # for YAML's messages
    return stream


def _new_run_dir(model_name: str) -> Path:
    return Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{model_name}"


def quoted(override: str) -> str:
    """Paths and patterns are taken as typed, though Hydra's grammar has other uses for their characters.

    Commas make a list only between paths that exist.
    """
    key, _, value = override.partition("=")
    if key.lstrip("+") not in TEXT_KEYS or value == "null" or re.fullmatch(r"""(['"]).*\1""", value):
        return override
    is_list = "," in value and all(map(os.path.exists, value.split(",")))
    return f"{key}={','.join(map(_in_quotes, value.split(',') if is_list else [value]))}"


def _in_quotes(text: str) -> str:
    escaped = re.sub(r"(\\*)('|$)", lambda found: found[1] * 2 + ("\\'" if found[2] else ""), text)
    return f"'{escaped}'"


@contextmanager
def _plain_errors(arguments: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        raise UserError(f"A config file is not valid YAML: {' '.join(str(error).split())}") from error
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).split("Config search path")[0].strip()
        mistyped = re.match(r"Could not override '([^']+)'", message)
        if mistyped and isinstance(error, ConfigCompositionException):
            message = f"There is no setting '{mistyped[1]}'. {suggestion(mistyped[1], _known_keys(arguments))}"
        raise UserError(message) from error


def _known_keys(arguments: Sequence[str]) -> list[str]:
    """The settings that exist with the chosen configs."""
    conf = shipped_folder("conf")
    choices = [choice for choice in arguments if (conf / f"{choice.replace('=', '/', 1)}.yaml").is_file()]
    config = cast(dict[str, Any], OmegaConf.to_container(compose(choices)))
    return [*config, *(key for key in flattened(config) if key.count(".") <= 2)]
