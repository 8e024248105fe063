"""Runs a detector in PyTorch, on the best device at hand."""

import copy
import os
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from pollen_lab.models.blocks import fuse
from pollen_lab.models.detector import Detector

Module = TypeVar("Module", bound=nn.Module)


def best_device() -> torch.device:
    if chosen := os.environ.get("POLLEN_LAB_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def as_input(pixels: Tensor) -> Tensor:
    """(b, h, w, 3) uint8 pictures as a detector takes them; the memory stays channels-last."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def for_inference(network: Module, device: torch.device) -> Module:
    """A frozen copy on the device, with its batch norms folded in."""
    prepared = copy.deepcopy(network).eval().requires_grad_(False)
    fuse(prepared)
    return prepared.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class TorchNetwork:
    """Half precision on CUDA, unless it overflows there, and full elsewhere."""

    name = "pytorch"

    def __init__(self, detector: Detector, device: torch.device | None = None) -> None:
        self.device = device or best_device()
        self.size_multiple = detector.size_multiple
        self.detector = for_inference(detector, self.device)
        self.half = self.device.type == "cuda"

    @torch.no_grad()
    def __call__(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        half = self.half  # another thread may change it
        with torch.autocast(self.device.type, torch.float16 if half else None, enabled=half):
            boxes, scores = self.detector.predict(as_input(torch.from_numpy(tiles).to(self.device)))
        if half and not (boxes.isfinite().all() and scores.isfinite().all()):
            self.half = False
            return self(tiles)
        return boxes.cpu().numpy(), scores.cpu().numpy()
