"""Imports an optional library, or says how to install it."""

import importlib
from importlib.util import find_spec
from typing import Any

from pollen_lab.core.errors import UserError

INSTALLED_BY = {
    "openvino": "openvino",
    "nncf": "nncf",
    "onnx": '-e ".[onnx]"',
    "onnxruntime": '-e ".[onnx]"',
}


class ConversionError(UserError):
    """The model can't run in this runtime. It still runs in PyTorch."""


def require(*names: str) -> None:
    for name in names:
        if find_spec(name) is None:
            raise ConversionError(f"This needs {name}, which is not installed. Run: pip install {INSTALLED_BY[name]}")


def library(name: str) -> Any:
    require(name)
    return importlib.import_module(name)
