"""The truth and a model's answer for each field: what every metric is computed from."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pollen_lab.core.detections import Detections, box_iou
from pollen_lab.core.files import read_json, write_text
from pollen_lab.datasets.fields import Field
from pollen_lab.imaging.reading import read_planes
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.sightings import Sightings
from pollen_lab.inference.stages import Renamer


@dataclass(frozen=True)
class Outcome:
    image: Path
    truth: Detections
    found: Detections  # each grain once, as its likeliest taxon
    runners_up: Detections

    @classmethod
    def of(cls, field: Field, seen: Sightings) -> "Outcome":
        return cls(field.path, field.grains, seen.best(), seen.runners_up())

    @property
    def ranked(self) -> Detections:
        return Detections.merge([self.found, self.runners_up])


def predict_fields(predictor: Predictor, fields: Sequence[Field], second_stage: Renamer | None = None) -> list[Outcome]:
    outcomes = []
    for field in fields:
        planes = read_planes(field.path)
        seen = predictor(predictor.framing.picture(planes))
        outcomes.append(Outcome.of(field, second_stage(planes, seen) if second_stage else seen))
    return outcomes


def match(found: Detections, truth: Detections, iou_threshold: float = 0.5, *, by_taxon: bool = True) -> np.ndarray:
    """For each detection, its true grain or -1. As in COCO, surer detections choose first."""
    overlap = box_iou(found.boxes.astype(float), truth.boxes.astype(float))
    if by_taxon:
        overlap[found.labels[:, None] != truth.labels] = 0
    matches = np.full(len(found), -1)
    order = np.argsort(-found.scores, kind="stable")
    for index in order[(overlap[order] >= iou_threshold).any(1)]:
        grain = overlap[index].argmax()
        if overlap[index, grain] >= iou_threshold:
            matches[index] = grain
            overlap[:, grain] = 0
    return matches


PARTS = ("truth", "found", "runners_up")


def write_outcomes(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Per image, rows of x1, y1, x2, y2, taxon index, score."""

    def rows(grains: Detections) -> list[list[float]]:
        return np.column_stack([grains.boxes, grains.labels, grains.scores]).tolist()

    entries = [{"image": str(o.image)} | {part: rows(getattr(o, part)) for part in PARTS} for o in outcomes]
    write_text(path, json.dumps(entries))


def read_outcomes(path: Path) -> list[Outcome]:
    def grains(rows: list[list[float]]) -> Detections:
        table = np.reshape(rows, (-1, 6))
        return Detections.of(table[:, :4], table[:, 4], table[:, 5])

    return [Outcome(Path(entry["image"]), *(grains(entry[part]) for part in PARTS)) for entry in read_json(path)]
