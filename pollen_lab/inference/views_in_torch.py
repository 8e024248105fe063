"""A classifier or an outline network as a function from views of grains to probabilities."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pollen_lab.inference.card import CLASSIFIER_FILE
from pollen_lab.inference.classifier import load_classifier
from pollen_lab.inference.outline import load_outline_model
from pollen_lab.inference.runtimes.libraries import library
from pollen_lab.inference.runtimes.openvino_network import as_files
from pollen_lab.inference.torch_network import as_input, best_device, for_inference
from pollen_lab.models.outline import OutlineNetwork


class _Probabilities(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, views: Tensor) -> Tensor:
        logits = self.network(as_input(views))
        return logits.sigmoid() if isinstance(self.network, OutlineNetwork) else logits.softmax(1)


class TorchViews:
    def __init__(self, network: nn.Module, device: torch.device | None = None) -> None:
        self.device = device or best_device()
        self.module = _Probabilities(for_inference(network, self.device)).eval()

    @classmethod
    def of(cls, card_file: Path) -> "TorchViews":
        return cls((load_classifier if card_file.name == CLASSIFIER_FILE else load_outline_model)(card_file).network)

    @torch.no_grad()
    def __call__(self, views: np.ndarray) -> np.ndarray:
        return self.module(torch.from_numpy(views).to(self.device)).cpu().numpy()

    def for_openvino(self, example: np.ndarray) -> dict[str, bytes]:
        """A graph that takes batches of the example's shape."""
        openvino, views = library("openvino"), torch.from_numpy(example)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            traced = torch.jit.trace(self.module, views, check_trace=False)
            return as_files(
                openvino.convert_model(traced, example_input=views, input=[(views.shape, openvino.Type.u8)])
            )
