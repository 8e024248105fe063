"""model.json: all that is known of a saved model but its weights."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from pollen_lab.core.errors import UserError, explained
from pollen_lab.core.files import read_json, write_json
from pollen_lab.imaging.reading import INTENSITY_RULE
from pollen_lab.inference.framing import Framing

FORMAT_VERSION = 1
CARD_FILE = "model.json"


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    model: dict[str, Any]  # the config that `build_detector` takes
    taxa: list[str] = Field(min_length=1)
    framing: Framing
    intensity_rule: str = INTENSITY_RULE  # how pixels of more than 8 bits were scaled
    threshold: float = Field(ge=0, le=1)  # the confidence with the best mean F1 on validation
    um_per_px: float | None = Field(gt=0)  # of the training images, where known
    synthetic: bool  # trained on generated slides

    def framing_for(self, um_per_px: float | None) -> Framing:
        """The framing that shows grains from images of this resolution at the size that the model learned."""
        if um_per_px is None or self.um_per_px is None:
            return self.framing
        return self.framing.model_copy(update={"scale": self.framing.scale * um_per_px / self.um_per_px})


def model_folder(path: Path) -> Path:
    """The folder that holds a model, given that folder, a file in it, or the run around it."""
    for folder in [path.parent] if path.is_file() else [path, path / "model"]:
        if (folder / CARD_FILE).is_file():
            return folder
    raise UserError(f"{path} holds no model ({CARD_FILE} is missing). Give the folder of a finished run.")


def read_card(path: Path) -> ModelCard:
    file = model_folder(path) / CARD_FILE
    stored = read_json(file)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if version != FORMAT_VERSION:
        raise UserError(
            f"{file} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade pollen-lab."
        )
    try:
        return ModelCard(**stored)
    except ValidationError as error:
        raise UserError(f"{file} is damaged: {explained(error)}") from error


def write_card(folder: Path, card: ModelCard) -> None:
    write_json(folder / CARD_FILE, card.model_dump())
