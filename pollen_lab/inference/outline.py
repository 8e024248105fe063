"""A saved outline model."""

from dataclasses import dataclass
from pathlib import Path

from pollen_lab.core.stored import write_stored
from pollen_lab.inference.card import OUTLINE_FILE, OutlineCard, find_card, read_outline_card, weights_beside
from pollen_lab.inference.saved import load_weights, save_weights
from pollen_lab.models.outline import OutlineNetwork, build_outline_network


@dataclass(frozen=True)
class OutlineModel:
    card: OutlineCard
    network: OutlineNetwork


def save_outline_model(folder: Path, model: OutlineModel) -> None:
    save_weights(weights_beside(folder / OUTLINE_FILE), model.network)
    write_stored(folder / OUTLINE_FILE, model.card)


def load_outline_model(path: Path) -> OutlineModel:
    card = read_outline_card(path)
    network = build_outline_network(card.backbone, pretrained=False)
    load_weights(weights_beside(find_card(path, OUTLINE_FILE)), network)
    return OutlineModel(card, network.eval())
