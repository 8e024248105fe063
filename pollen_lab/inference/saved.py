"""A saved model: safetensors weights beside a JSON card. Opening one runs no code from the files."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.inference.card import ModelCard, model_folder, read_card, write_card
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Detector

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    card: ModelCard
    detector: Detector

    def predictor(self, um_per_px: float | None = None, device: torch.device | None = None) -> Predictor:
        return Predictor(TorchNetwork(self.detector, device), self.card.framing_for(um_per_px))


def save_model(folder: Path, model: Model) -> None:
    save_weights(folder / WEIGHTS_FILE, model.detector)
    write_card(folder, model.card)


def load_model(path: Path) -> Model:
    """Opens a run folder or a model folder."""
    card = read_card(path)
    detector = build_detector(card.model, len(card.taxa), pretrained=False)
    load_weights(model_folder(path) / WEIGHTS_FILE, detector)
    return Model(card, detector.eval())


def save_weights(file: Path, network: nn.Module) -> None:
    weights = {name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()}
    with atomic(file) as partial:
        partial.write_bytes(safetensors.torch.save(weights))


def load_weights(file: Path, network: nn.Module) -> None:
    try:
        network.load_state_dict(safetensors.torch.load_file(file))
    except (SafetensorError, RuntimeError) as error:
        raise UserError(f"{file} is damaged, or belongs to another model: {str(error)[:300]}") from error
