"""A detector and a classifier, trained as two runs inside one, then scored together."""

from dataclasses import replace

from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.metrics import score
from pollen_lab.evaluation.outcomes import predict_fields
from pollen_lab.evaluation.results import write_results
from pollen_lab.inference.classifier import SecondStage, load_classifier, save_classifier
from pollen_lab.inference.saved import load_model, save_model
from pollen_lab.models.building import takes_pretrained
from pollen_lab.training.hardware import choose_device
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings

STAGES_SHARE = 0.9  # of a time budget; the rest is for scoring the two together


def stage_settings(settings: RunSettings) -> list[RunSettings]:
    """The detector's run and the classifier's. They share a time budget; each takes a step budget in full."""
    assert settings.classifier
    pretrained = settings.model["pretrained"] and takes_pretrained(settings.model)
    share = settings.classifier.budget_share

    def stage(name: str, time_share: float, **changes: object) -> RunSettings:
        minutes = settings.schedule.max_minutes and settings.schedule.max_minutes * time_share * STAGES_SHARE
        common = {"task.name": name, "run_dir": settings.run_dir / name, "schedule.max_minutes": minutes}
        return settings.changed(common | {"logger.group": settings.logger.group or settings.run_dir.name} | changes)

    one_class = {"data.one_taxon": True, "data.planes": "fused", "model.pretrained": pretrained, "classifier": None}
    return [stage("detector", 1 - share, **one_class), stage("classifier", share)]


def scored_splits(dataset: Dataset) -> dict[str, list[Field]]:
    return {split: dataset.splits[split] for split in ("val", "test") if split in dataset.splits}


def join_and_score(settings: RunSettings, dataset: Dataset) -> None:
    """Puts both stages in the run's model folder, with the threshold that suits them together."""
    folder = RunFolder(settings.run_dir)
    model, classifier = load_model(folder.path / "detector"), load_classifier(folder.path / "classifier")
    device = choose_device(settings.trainer)
    predictor, second_stage = model.predictor(device=device), SecondStage(classifier, device=device)
    outcomes = {
        split: predict_fields(predictor, fields, second_stage) for split, fields in scored_splits(dataset).items()
    }
    threshold = score(outcomes["val"], dataset.taxa)["threshold"]
    card = classifier.card.model_copy(update={"threshold": threshold})
    save_classifier(folder.model, replace(classifier, card=card))
    save_model(folder.model, model)
    write_results(folder.path, outcomes, threshold, dataset)
