"""model.json, classifier.json and outline.json: all that is known of a saved model but its weights."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pollen_lab.core.errors import UserError
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.core.taxa import NONPOLLEN
from pollen_lab.datasets.crop_names import VERDICTS
from pollen_lab.imaging.reading import INTENSITY_RULE
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.viewing import Viewing

FORMAT_VERSION = 1
CARD_FILE = "model.json"
CLASSIFIER_FILE = "classifier.json"
OUTLINE_FILE = "outline.json"
KINDS = {CARD_FILE: "detector", CLASSIFIER_FILE: "classifier or selector", OUTLINE_FILE: "outline model"}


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


class OutlineCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    backbone: str | None  # DeepLabV3's; None is the light network
    side: int = Field(ge=32, le=1024)  # of a view
    turns: int = Field(ge=2, le=32)  # views that vote on an outline
    intensity_rule: str = INTENSITY_RULE
    synthetic: bool  # last trained on generated grains


def find_card(path: Path, *card_files: str) -> Path:
    """The first of these cards that a model has, given its folder, a file in it, or the run around it."""
    for card_file in card_files:
        for folder in [path.parent] if path.is_file() else [path, path / "model"]:
            if (folder / card_file).is_file():
                return folder / card_file
    kind = KINDS[card_files[0]] if len(card_files) == 1 else "model"
    raise UserError(f"{path} holds no {kind} ({card_files[0]} is missing). Give the folder of a run that trained one.")


def model_folder(path: Path, card_file: str = CARD_FILE) -> Path:
    return find_card(path, card_file).parent


def weights_beside(card_file: Path) -> Path:
    return card_file.with_suffix(".safetensors")


def read_card(path: Path) -> ModelCard:
    return read_stored(model_folder(path) / CARD_FILE, ModelCard)


def read_classifier_card(path: Path) -> ClassifierCard:
    return read_stored(model_folder(path, CLASSIFIER_FILE) / CLASSIFIER_FILE, ClassifierCard)


def read_selector_card(path: Path) -> ClassifierCard:
    """A selector is a classifier of suitable and unsuitable grains."""
    card = read_classifier_card(path)
    if card.classes != VERDICTS:
        raise UserError(f"{path} holds a classifier of taxa, not a selector. Give a run of `train task=selector`.")
    return card


def read_outline_card(path: Path) -> OutlineCard:
    return read_stored(find_card(path, OUTLINE_FILE), OutlineCard)


def write_card(folder: Path, card: ModelCard) -> None:
    write_stored(folder / CARD_FILE, card)
