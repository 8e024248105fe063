"""Scores a detector in training on the validation fields, whole, as `pollen-lab eval` would."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities import move_data_to_device

from pollen_lab.datasets.fields import Field
from pollen_lab.evaluation.outcomes import Outcome, predict_fields
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.detector import Detector
from pollen_lab.training.learner import batch_losses
from pollen_lab.training.windows import Batch, Windows, collate

LOSS_PIXELS = 64 * 128 * 128  # how much of the validation windows the validation loss is taken on


@dataclass(frozen=True)
class Validation:
    card: ModelCard
    fields: Sequence[Field]
    loss_batches: list[Batch]

    @classmethod
    def of(cls, card: ModelCard, fields: Sequence[Field], windows: Windows, micro_batch: int) -> "Validation":
        count = min(windows.epoch_size, max(2, LOSS_PIXELS // windows.side**2))
        samples = [windows[number] for number in range(count)]
        return cls(card, fields, [collate(samples[n : n + micro_batch]) for n in range(0, count, micro_batch)])

    @property
    def pixels(self) -> float:
        return image_area(self.fields) * self.card.framing.scale**2 + sum(
            b.pixels.numel() / 3 for b in self.loss_batches
        )

    def outcomes(self, detector: Detector, trainer: pl.Trainer) -> list[Outcome]:
        """Each process takes its own fields, so none is scored twice."""
        predictor = Predictor(TorchNetwork(detector, trainer.strategy.root_device), self.card.framing)
        mine = np.array_split(np.arange(len(self.fields)), trainer.world_size)[trainer.global_rank]
        shares = [predict_fields(predictor, [self.fields[index] for index in mine])] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(shares, shares[0])
        return [outcome for share in shares for outcome in share]

    @torch.no_grad()
    def losses(self, detector: Detector, device: torch.device) -> dict[str, float]:
        was_training = detector.training
        terms = [batch_losses(detector.eval(), move_data_to_device(batch, device)) for batch in self.loss_batches]
        detector.train(was_training)
        return {name: float(np.mean([float(term[name]) for term in terms])) for name in terms[0]}

    def expected_seconds(self, detector: Detector, device: torch.device) -> float:
        """From a trial on the median field."""
        field = sorted(self.fields, key=lambda field: field.width * field.height)[len(self.fields) // 2]
        predictor = Predictor(TorchNetwork(detector, device), self.card.framing)
        times = []
        for _ in range(2):  # the first pass warms up
            start = time.perf_counter()
            predict_fields(predictor, [field])
            times.append(time.perf_counter() - start)
        return min(times) * self.pixels / (image_area([field]) * self.card.framing.scale**2)


def image_area(fields: Sequence[Field]) -> int:
    return sum(field.width * field.height for field in fields)
