"""Training a detector: on windows, scored on whole fields."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.outcomes import Outcome, predict_fields
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.framing import frame_grains, suitable_scale, with_tiles_as_windows
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.saved import Model, load_model, save_model
from pollen_lab.inference.stages import classifier_folder
from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.building import build_detector, portable_config
from pollen_lab.models.detector import Detector
from pollen_lab.training.fine_tuning import adapted
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.task import Task
from pollen_lab.training.windows import Windows

log = logging.getLogger(__name__)

SAME_SCALE_RATIO = 1.5  # fine-tuning keeps the parent's scale if the data asks for one this close to it


class Detection(Task):
    def __init__(self, settings: RunSettings, dataset: Dataset) -> None:
        data, self.taxa = settings.data, dataset.taxa
        grains = Detections.merge([field.grains for field in dataset.splits["train"]])
        scale = suitable_scale(grains, data.grain_px)
        if settings.init_from:
            if classifier_folder(settings.init_from) and not data.one_taxon:
                raise UserError(f"init_from names a two-stage model, {settings.init_from}. Add model=tofsi.")
            parent = load_model(settings.init_from)
            config = parent.card.model
            build = partial(build_detector, config, pretrained=False)
            self.network = adapted(parent.detector, parent.card.taxa, build, self.taxa)
            parent_scale = parent.card.framing_for(dataset.um_per_px).scale
            if any(_is_near(parent_scale, own) for own in (scale, suitable_scale(grains, None))):
                scale = parent_scale
            elif not data.scale:
                log.warning(
                    "The parent saw images at scale %g. This run takes %g, from data.grain_px.", parent_scale, scale
                )
        else:
            config = portable_config(settings.model)
            self.network = build_detector(config, len(self.taxa))
        scale = _within_reach(data.scale, scale, grains, self.network.widest_grain_px)
        framing = frame_grains(
            grains, scale, settings.schedule.window, data.tile, self.network.size_multiple, data.planes
        )
        if not self.network.takes_larger_tiles:
            framing = with_tiles_as_windows(framing, settings.schedule.window, self.network.size_multiple)
        self.card = ModelCard(
            model=config,
            taxa=self.taxa,
            framing=framing.model_copy(update={"voting": self.network.votes_on_boxes}),
            threshold=0.5,
            um_per_px=dataset.um_per_px,
            synthetic=dataset.synthetic,
        )
        self.background_share = data.background_share
        self.description = f"{framing.window} px windows at scale {framing.scale:g}"

    def samples(self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, file: Path) -> Windows:
        return Windows(
            fields, self.card.framing, plan, seed, self.background_share, file, self.network.takes_whole_boxes
        )

    def outcomes(self, network: Detector, device: torch.device, fields: Sequence[Field]) -> list[Outcome]:
        return predict_fields(Predictor(TorchNetwork(network, device), self.card.framing), fields)

    def pixels(self, fields: Sequence[Field]) -> float:
        return sum(field.width * field.height for field in fields) * self.card.framing.scale**2

    def save(self, folder: Path, network: Detector, threshold: float) -> None:
        save_model(folder, Model(self.card.model_copy(update={"threshold": threshold}), network))

    def load(self, folder: Path) -> tuple[Detector, float]:
        model = load_model(folder)
        return model.detector, model.card.threshold


def _within_reach(asked: float | None, suitable: float, grains: Detections, widest_px: float) -> float:
    """The scale to train at. A stray giant among the labels does not count as a large grain."""
    most = round(widest_px / float(np.percentile(grains.sizes.max(1), 99, method="lower")), 3)
    if asked and asked > most:
        raise UserError(f"At data.scale={asked:g}, large grains are too wide for this model. Give {most:g} or less.")
    if not asked and suitable > most:
        log.warning("The scale is %g, not %g, so that this model can box the large grains.", most, suitable)
    return asked or min(suitable, most)


def _is_near(scale: float, other: float) -> bool:
    return 1 / SAME_SCALE_RATIO < scale / other < SAME_SCALE_RATIO
