"""Finds an operation by the name that a config gives it: one of ours, or a pixel transform of albumentations."""

import inspect
from collections.abc import Mapping
from typing import Any

import albumentations as A
import numpy as np
from pydantic import ValidationError

from pollen_lab.augment.operations import bending, blur, colour, detail, light, noise, views
from pollen_lab.core.errors import UserError, explained, suggestion

OURS = {
    name: cls
    for module in (bending, blur, colour, detail, light, noise, views)
    for name, cls in inspect.getmembers(module, inspect.isclass)
    if cls.__module__ == module.__name__ and issubclass(cls, A.BasicTransform)
}
THEIRS = {
    name: cls
    for name, cls in inspect.getmembers(A, inspect.isclass)
    if issubclass(cls, A.ImageOnlyTransform) and cls is not A.ImageOnlyTransform
}
OPERATIONS: dict[str, Any] = THEIRS | OURS
_SAMPLE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)


def build_operation(name: str, parameters: Mapping[str, Any], where: str) -> A.BasicTransform:
    """The transform, set to act on every call. `where` is its place in the config, for messages."""
    if name not in OPERATIONS:
        known = "moves pixels without their outlines" if hasattr(A, name) else "is not an operation"
        raise UserError(f"{where}: '{name}' {known}. {suggestion(name, OPERATIONS)}")
    cls = OPERATIONS[name]
    accepted = set(cls.__dataclass_fields__ if name in OURS else inspect.signature(cls.__init__).parameters) - {"self"}
    for parameter in parameters.keys() - accepted:
        raise UserError(f"{where}.{name} has no parameter '{parameter}'. {suggestion(parameter, accepted)}")
    try:
        transform = cls(**parameters, p=1)
        tried = _SAMPLE if name in OURS else transform(image=_SAMPLE.copy())["image"]
    except (ValueError, TypeError) as error:
        cause = error.__cause__ or error  # albumentations wraps pydantic's errors
        reason = explained(cause) if isinstance(cause, ValidationError) else cause
        raise UserError(f"In {where}.{name}: {reason}") from error
    if (tried.shape, tried.dtype) != (_SAMPLE.shape, _SAMPLE.dtype):
        raise UserError(f"{where}.{name} does not give an 8-bit RGB image. Remove it.")
    return transform
