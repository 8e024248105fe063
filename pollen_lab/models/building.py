"""Builds a detector from a plain config with nested `_target_`s.

A config may come from a stranger's model file. So a target is either a Detector or Backbone of this package, or one
that an installed package has declared by entry point; nothing else is imported or called.
"""

import inspect
import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.models.detector import Backbone, Detector

PACKAGE = "pollen_lab.models"  # also the name of the entry point group
TARGET = "_target_"


def build_detector(config: Mapping[str, Any], num_classes: int, *, pretrained: bool | None = None) -> Detector:
    """The config's `name` is only a label. Its `pretrained`, or the keyword, goes to every part that takes one."""
    if pretrained is None:
        pretrained = config.get("pretrained", False)
    if not isinstance(pretrained, bool):
        raise UserError(f"model.pretrained is {pretrained!r}. Set it to true or false.")
    arguments = {key: value for key, value in config.items() if key not in ("name", "pretrained")}
    if not issubclass(_class_of(arguments, "model"), Detector):
        raise UserError(f"model.{TARGET} is {config[TARGET]}, a backbone. Name a detector there.")
    if pretrained and not takes_pretrained(arguments):
        raise UserError(
            f"No part of the model {config.get('name', config[TARGET])} has pretrained weights. "
            "Set model.pretrained=false, or choose a backbone that has them, as in backbone=resnet18."
        )
    return _built({**arguments, "num_classes": num_classes}, "model", pretrained)


def portable_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The config to build from and to store. A detector whose settings name other files reads them in here."""
    detector = _class_of(config, "model")
    return detector.portable_config(dict(config)) if hasattr(detector, "portable_config") else dict(config)


def _is_part(value: Any) -> bool:
    return isinstance(value, Mapping) and TARGET in value


def takes_pretrained(config: Mapping[str, Any], where: str = "model") -> bool:
    return "pretrained" in inspect.signature(_class_of(config, where)).parameters or any(
        takes_pretrained(value, f"{where}.{key}") for key, value in config.items() if _is_part(value)
    )


def _built(config: Mapping[str, Any], where: str, pretrained: bool) -> Any:
    part = _class_of(config, where)
    parameters = inspect.signature(part).parameters
    arguments = {key: value for key, value in config.items() if key != TARGET}
    if "pretrained" in arguments:
        raise UserError(f"{where}.pretrained is not a setting. Use model.pretrained, which holds for the whole model.")
    if "pretrained" in parameters:
        arguments["pretrained"] = pretrained
    _check_arguments(arguments, parameters, where)
    parts = {key: _built(value, f"{where}.{key}", pretrained) for key, value in arguments.items() if _is_part(value)}
    return part(**arguments | parts)


def _check_arguments(arguments: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter], where: str) -> None:
    named = {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for key in arguments:
        if key not in named and not takes_any:
            raise UserError(f"{where}.{key} is not a setting. {suggestion(str(key), named)}")
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise UserError(f"{where}.{name} is missing. Add it to the config.")


def _class_of(config: Mapping[str, Any], where: str) -> type:
    target = config.get(TARGET)
    if not isinstance(target, str):
        raise UserError(f"{where}.{TARGET} is missing. Set it to the class to build, as package.module.Class.")
    module, _, name = target.rpartition(".")
    ours = target.startswith(f"{PACKAGE}.")
    if not ours and not any((entry.module, entry.attr) == (module, name) for entry in entry_points(group=PACKAGE)):
        raise UserError(
            f"{where}.{TARGET} is {target}, which no installed package has declared as a model. If you trust its "
            "package, install it. If it is yours, add this to its pyproject.toml and install it again:\n\n"
            f'[project.entry-points."{PACKAGE}"]\n{name} = "{module}:{name}"'
        )
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{where}.{TARGET} is {target}, which can't be loaded: {error}. Check the spelling and the installation."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Detector | Backbone)) or inspect.isabstract(found):
        raise UserError(f"{where}.{TARGET} is {target}. Name a complete subclass of Detector or Backbone.")
    return found
