"""timm's models, with the input scaling that their weights expect."""

from collections.abc import Mapping
from typing import Any

import timm
import torch
from torch import Tensor, nn

from pollen_lab.core.errors import UserError, suggestion


def create(name: str, pretrained: bool, **options: Any) -> Any:
    """A model of timm's own registry. Its `hf-hub:` and `local-dir:` names are refused: they fetch a config."""
    if not isinstance(name, str) or ":" in name or not timm.is_model(name):
        raise UserError(f"backbone.name={name} is no timm model. {_hint(str(name))}")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except OSError as error:
        raise UserError(
            f"The pretrained weights of {name} can't be fetched: {error}\n"
            "Check the connection to the Hugging Face hub, or set model.pretrained=false."
        ) from error
    except (RuntimeError, TypeError, AssertionError) as error:
        raise UserError(
            f"timm can't make {name} a backbone: {error}\nChoose another backbone.name, or set model.pretrained=false."
        ) from error


def _hint(name: str) -> str:
    nearest = suggestion(name, timm.list_models())
    return nearest if nearest.startswith("Did") else "timm.list_models() names them all."


class Normalisation(nn.Module):
    """Its statistics are saved with the weights, so a trained model does not depend on timm's current defaults."""

    mean: Tensor
    std: Tensor

    def __init__(self, weights_config: Mapping[str, Any]) -> None:
        super().__init__()
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(weights_config[name], dtype=torch.float32).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std
