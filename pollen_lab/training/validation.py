"""Scores a network in training on the validation fields, as the saved model will be."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities import move_data_to_device
from torch import nn

from pollen_lab.datasets.fields import Field
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.training.learner import batch_losses
from pollen_lab.training.samples import Batch, Samples, collate
from pollen_lab.training.tasks.task import Task

LOSS_PIXELS = 64 * 128 * 128  # how much of the validation samples the validation loss is taken on


@dataclass(frozen=True)
class Validation:
    task: Task
    fields: Sequence[Field]
    loss_batches: list[Batch]
    pixels: float  # that the network sees in one validation

    @classmethod
    def of(cls, task: Task, fields: Sequence[Field], clean: Samples, micro_batch: int) -> "Validation":
        count = min(clean.epoch_size, max(2, LOSS_PIXELS // clean.side**2))
        samples = [clean[number] for number in range(count)]
        batches = [collate(samples[first : first + micro_batch]) for first in range(0, count, micro_batch)]
        return cls(task, fields, batches, task.pixels(fields) + count * clean.side**2)

    def outcomes(self, network: nn.Module, trainer: pl.Trainer) -> list[Outcome]:
        """Each process takes its own fields, so none is scored twice."""
        if trainer.world_size > 1:  # each has the batch statistics of its own samples until now
            for buffer in filter(torch.is_floating_point, network.buffers()):
                buffer.copy_(trainer.strategy.reduce(buffer.contiguous()))
        mine = np.array_split(np.arange(len(self.fields)), trainer.world_size)[trainer.global_rank]
        own = self.task.outcomes(network, trainer.strategy.root_device, [self.fields[index] for index in mine])
        shares = [own] * trainer.world_size
        if trainer.world_size > 1:
            torch.distributed.all_gather_object(shares, own)
        return [outcome for share in shares for outcome in share]

    @torch.no_grad()
    def losses(self, network: nn.Module, device: torch.device) -> dict[str, float]:
        was_training = network.training
        terms = [batch_losses(network.eval(), move_data_to_device(batch, device)) for batch in self.loss_batches]
        network.train(was_training)
        return {name: float(np.mean([float(term[name]) for term in terms])) for name in terms[0]}

    def expected_seconds(self, device: torch.device) -> float:
        """From trials on the median field. Their difference leaves out the time to prepare the network."""
        field = sorted(self.fields, key=lambda field: self.task.pixels([field]))[len(self.fields) // 2]

        def seconds(repeats: int) -> float:
            start = time.perf_counter()
            self.task.outcomes(self.task.network, device, [field] * repeats)
            return time.perf_counter() - start

        seconds(1)  # warms up
        preparing = seconds(0)
        return preparing + max(seconds(2) - preparing, 0) / 2 * self.pixels / self.task.pixels([field])
