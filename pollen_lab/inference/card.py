"""model.json and classifier.json: all that is known of a saved model but its weights."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pollen_lab.core.errors import UserError
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.core.taxa import NONPOLLEN
from pollen_lab.imaging.reading import INTENSITY_RULE
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.viewing import Viewing

FORMAT_VERSION = 1
CARD_FILE = "model.json"
CLASSIFIER_FILE = "classifier.json"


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


class ClassifierCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    backbone: str
    classes: list[str] = Field(min_length=2)  # the taxa, then Nonpollen if it learned that
    viewing: Viewing
    intensity_rule: str = INTENSITY_RULE
    threshold: float | None = Field(default=None, ge=0, le=1)  # for use with the detector that it is saved beside
    um_per_px: float | None = Field(gt=0)
    synthetic: bool

    @property
    def taxa(self) -> list[str]:
        return self.classes[:-1] if self.classes[-1] == NONPOLLEN else self.classes

    def viewing_for(self, um_per_px: float | None) -> Viewing:
        large = self.viewing.large_grain_px
        if um_per_px is None or self.um_per_px is None or large is None:
            return self.viewing
        return self.viewing.model_copy(update={"large_grain_px": large * self.um_per_px / um_per_px})

    def after(self, detector: ModelCard) -> ModelCard:
        """The detector's card, with the taxa and threshold that hold once this classifier has named its grains."""
        return detector.model_copy(update={"taxa": self.taxa, "threshold": self.threshold or detector.threshold})


def model_folder(path: Path, card_file: str = CARD_FILE) -> Path:
    """The folder that holds a model, given that folder, a file in it, or the run around it."""
    for folder in [path.parent] if path.is_file() else [path, path / "model"]:
        if (folder / card_file).is_file():
            return folder
    kind = "detector" if card_file == CARD_FILE else "classifier"
    raise UserError(f"{path} holds no {kind} ({card_file} is missing). Give the folder of a run that trained one.")


def read_card(path: Path) -> ModelCard:
    return read_stored(model_folder(path) / CARD_FILE, ModelCard)


def read_classifier_card(path: Path) -> ClassifierCard:
    return read_stored(model_folder(path, CLASSIFIER_FILE) / CLASSIFIER_FILE, ClassifierCard)


def write_card(folder: Path, card: ModelCard) -> None:
    write_stored(folder / CARD_FILE, card)
