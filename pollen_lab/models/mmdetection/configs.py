"""From a zoo name or a Python config file to plain data, and the check that such data only describes a network."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import mmdet.models
from mmdet.registry import MODELS, TASK_UTILS
from mmengine import Config
from mmengine.registry import WEIGHT_INITIALIZERS

from pollen_lab.core.errors import UserError, suggestion

ZOO = Path(mmdet.__file__).parent / ".mim" / "configs"
PREPROCESSING = ("mean", "std", "bgr_to_rgb", "pad_size_divisor")
PART_MODULES = re.compile(
    r"mmdet\.models\.(backbones|necks|dense_heads|roi_heads|losses|layers|task_modules)\."
    r"|torch\.nn\.|mmcv\.(cnn\.bricks|ops)\.|mmengine\.(model\.weight_init|utils\.dl_utils)"
)
PARTS_THAT_LOAD_FILES = re.compile(r"\.tracking\.|vlfusion|PretrainedInit")
UNREGISTERED_PARTS = {"nms", "soft_nms", "RoIAlign", "RoIPool"}
KEYS_THAT_LOAD_FILES = {"_scope_", "checkpoint", "pretrained"}


def read_model(name_or_file: str) -> dict[str, Any]:
    """The `model` of a config, without its checkpoints and batch augmentation. This runs the config's Python."""
    path = _find(name_or_file)
    try:
        # mmengine looks up the package in `_base_ = "mmdet::..."` with pkg_resources, which setuptools has dropped.
        with patch.multiple("mmengine.config.config", is_installed=find_spec, get_installed_path=_package_folder):
            model = json.loads(json.dumps(Config.fromfile(path).to_dict()["model"]))
    except Exception as error:  # the file is a program, and may raise anything
        raise UserError(
            f"model.config: {path} gives no `model` of plain values ({type(error).__name__}: {error}). "
            "Write it as model = dict(type='RTMDet', ...), with types as strings."
        ) from error
    for section in sections(model):
        section.pop("_scope_", None)
        section.pop("pretrained", None)
        if any(inner.get("type") == "Pretrained" for inner in sections(section.get("init_cfg"))):
            del section["init_cfg"]
        if "data_preprocessor" in section:
            given = section["data_preprocessor"] or {}
            section["data_preprocessor"] = {key: given[key] for key in PREPROCESSING if key in given}
    return model


def sections(value: Any) -> Iterator[dict[str, Any]]:
    """Every dict within `value`, outermost first. The caller may change each as it comes."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from sections(item)


def check_parts(value: Any, where: str) -> None:
    """Refuse whatever would make mmdetection import, evaluate, download or unpickle something."""
    if isinstance(value, dict):
        if "type" in value and str(value["type"]) not in _part_names():
            raise UserError(
                f"{where}.type: '{value['type']}' is not a network part of mmdetection's own. Use one that is."
            )
        for key, item in value.items():
            if key in KEYS_THAT_LOAD_FILES and item is not None:
                raise UserError(f"{where}.{key} would load a file or a package. Remove it.")
            check_parts(item, f"{where}.{key}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            check_parts(item, f"{where}[{index}]")
    elif not (re.fullmatch(r"[\w+-]*", value) if isinstance(value, str) else isinstance(value, int | float | None)):
        raise UserError(f"{where}: {value!r} is not a number or a plain word. Remove it.")


@cache
def _part_names() -> frozenset[str]:
    names = set(UNREGISTERED_PARTS)
    for registry in (MODELS, MODELS.parent, TASK_UTILS, WEIGHT_INITIALIZERS):
        for name, part in registry.module_dict.items():
            origin = f"{part.__module__}.{getattr(part, '__name__', '')}"
            if PART_MODULES.match(origin) and not PARTS_THAT_LOAD_FILES.search(origin):
                names.add(name)
    return frozenset(names)


def _package_folder(package: str) -> str:
    return str(files(package))


def _find(name_or_file: str) -> Path:
    path = Path(name_or_file).expanduser()
    if path.is_file():
        return path
    zoo = {file.stem: file for file in sorted(ZOO.glob("[!_]*/*.py"))}
    name = path.name.removesuffix(".py")
    if name in zoo and path.parent in (Path(), zoo[name].parent.relative_to(ZOO)):
        return zoo[name]
    alike = [known for known in zoo if known.startswith(name)]
    hint = suggestion(name, alike) if alike else f"The zoo's configs are in {ZOO}."
    raise UserError(f"model.config: '{name_or_file}' is neither a file nor a config of mmdetection's zoo. {hint}")
