"""One run of the detector task: from settings to a scored model in the run folder."""

import logging

import torch
from pytorch_lightning.loggers import Logger

from pollen_lab.augment.plan import AugmentationPlan, plan_augmentation
from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Dataset, grains_per_taxon
from pollen_lab.evaluation.outcomes import predict_fields
from pollen_lab.evaluation.results import write_results
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.framing import frame_grains, suitable_scale
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.saved import Model, load_model
from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.building import build_detector, portable_config
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.fine_tuning import adapted
from pollen_lab.training.fitting import fit
from pollen_lab.training.hardware import choose_device
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings

log = logging.getLogger(__name__)

SAME_SCALE_RATIO = 1.5  # fine-tuning keeps the parent's scale if the data asks for one this close to it


def untrained_model(settings: RunSettings, dataset: Dataset) -> Model:
    torch.manual_seed(settings.seed)
    grains = Detections.merge([field.grains for field in dataset.splits["train"]])
    scale = suitable_scale(grains, settings.data.grain_px)
    if settings.init_from:
        parent = load_model(settings.init_from)
        config, detector = parent.card.model, adapted(parent, dataset.taxa)
        parent_scale = parent.card.framing_for(dataset.um_per_px).scale
        if 1 / SAME_SCALE_RATIO < parent_scale / scale < SAME_SCALE_RATIO:
            scale = parent_scale
    else:
        config = portable_config(settings.model)
        detector = build_detector(config, len(dataset.taxa))
    scale = settings.data.scale or scale
    framing = frame_grains(grains, scale, settings.schedule.window, settings.data.tile, detector.size_multiple)
    card = ModelCard(
        model=config,
        taxa=dataset.taxa,
        framing=framing,
        threshold=0.5,
        um_per_px=dataset.um_per_px,
        synthetic=dataset.synthetic,
    )
    return Model(card, detector)


def augmentation_plan(settings: RunSettings, dataset: Dataset) -> AugmentationPlan:
    counts = grains_per_taxon(dataset.splits["train"], len(dataset.taxa))
    return plan_augmentation(settings.aug, dataset.taxa, counts.tolist())


def train_and_score(
    model: Model,
    dataset: Dataset,
    plan: AugmentationPlan,
    settings: RunSettings,
    started: float,
    logger: Logger | None = None,
    on_validation: ValidationHook | None = None,
) -> Model:
    """Trains, unless an earlier attempt got that far, then scores the best model. The test split is seen only here."""
    folder = RunFolder(settings.run_dir)
    validated = None
    if folder.stage == "started":
        parameters = sum(weight.numel() for weight in model.detector.parameters())
        log.info("%s\nModel: %s, %s parameters.", plan.summary(), model.card.model.get("name"), f"{parameters:,}")
        folder.update(parameters=parameters, augmentation=plan.summary())
        validated = fit(model, dataset, plan, settings, started, logger, on_validation)
        folder.update(stage="trained")
    folder.checkpoint.unlink(missing_ok=True)
    best = load_model(folder.path)
    predictor = Predictor(TorchNetwork(best.detector, choose_device(settings.trainer)), best.card.framing)
    outcomes = {"val": validated or predict_fields(predictor, dataset.splits["val"])}
    if "test" in dataset.splits:
        outcomes["test"] = predict_fields(predictor, dataset.splits["test"])
    write_results(folder.path, outcomes, best.card.taxa, best.card.threshold, dataset)
    return best
