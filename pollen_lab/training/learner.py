"""The Lightning module: steps a model along its schedule until the budget is used up."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from pollen_lab.core.errors import UserError
from pollen_lab.inference.torch_network import as_input
from pollen_lab.training.budget import Budget, learning_rate
from pollen_lab.training.muon import Muon
from pollen_lab.training.samples import Batch, Samples, collate
from pollen_lab.training.settings import Schedule

OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}
EMA_SPAN = 0.05  # the average reaches back over about this share of the steps so far
NORM_SPAN = 0.05  # and batch statistics over at most this share


@dataclass(frozen=True)
class MicroBatches:
    """One process's sample numbers from a step on. A step sees the same samples however it is divided."""

    first_step: int
    batch_size: int
    micro_batch: int
    rank: int
    processes: int

    def __iter__(self) -> Iterator[list[int]]:
        first = self.first_step * self.batch_size + self.rank * self.micro_batch
        for start in itertools.count(first, self.micro_batch * self.processes):
            yield list(range(start, start + self.micro_batch))


def batch_losses(network: Any, batch: Batch) -> dict[str, Tensor]:
    return network.loss(as_input(batch.pixels), batch.targets)


class Learner(pl.LightningModule):
    def __init__(
        self, network: nn.Module, samples: Samples, schedule: Schedule, budget: Budget, micro_batch: int, workers: int
    ) -> None:
        super().__init__()
        self.network = network.train().to(memory_format=torch.channels_last)
        self.average = copy.deepcopy(network).eval().requires_grad_(False) if schedule.ema else None
        self.samples, self.schedule, self.budget = samples, schedule, budget
        self.micro_batch, self.workers = micro_batch, workers
        self.norms = [(m, m.momentum) for m in network.modules() if isinstance(m, nn.BatchNorm2d) and m.momentum]
        self.step = 0
        self.progress = 0.0

    @property
    def trained(self) -> nn.Module:
        """The weights to validate and to keep."""
        return self.network if self.average is None else self.average

    def train_dataloader(self) -> DataLoader:
        numbers = MicroBatches(
            self.step, self.schedule.batch_size, self.micro_batch, self.global_rank, self.trainer.world_size
        )
        return DataLoader(
            self.samples,
            batch_sampler=numbers,
            collate_fn=collate,
            num_workers=self.workers,
            pin_memory=self.device.type == "cuda",
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": self.schedule.weight_decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        optimizer = OPTIMIZERS[self.schedule.optimizer]
        # A fused optimiser unscales float16 gradients by itself, too late for clipping.
        return optimizer(groups, lr=self.schedule.lr, fused=self.trainer.precision != "16-mixed")

    def on_train_start(self) -> None:
        if self.step == 0:
            self.budget.setup_seconds = self.budget.elapsed
        self.state_pair = [_floating_state(model) for model in (self.trained, self.network)]

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        """Sets how fast the running batch statistics move.

        Faster at first, as they start from arbitrary values and a short run's model would be useless.
        And so that the passes of a step count equally, as the processes of a step do.
        """
        passes = self.trainer.accumulate_grad_batches
        for norm, own in self.norms:
            per_step = max(own, 1 / (1 + NORM_SPAN * self.step))
            norm.momentum = per_step / (passes * (1 - per_step) + (index % passes + 1) * per_step)

    def training_step(self, batch: Batch, index: int) -> dict[str, Any]:
        # Seeded by position, so that dropout and samplers within a model draw the same after a resume.
        torch.manual_seed(hash((self.samples.seed, self.step, self.global_rank)) % 2**32)
        losses = batch_losses(self.network, batch)
        loss = torch.stack([term.float() for term in losses.values()]).sum()
        if not loss.isfinite():
            raise UserError(f"The loss became {loss.item()} at step {self.step}. Lower schedule.lr.")
        return {"loss": loss, "terms": {name: term.detach() for name, term in losses.items()}}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(self.schedule, self.progress)
        if self.schedule.clip_norm:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            nn.utils.clip_grad_norm_(weights, self.schedule.clip_norm, foreach=self.device.type != "mps")

    def optimizer_step(self, *arguments: Any, **keywords: Any) -> None:
        super().optimizer_step(*arguments, **keywords)
        self.step += 1
        self._update_average()
        # Every process follows the first one's clock, so that they stop and validate together.
        self.progress = max(self.progress, self.trainer.strategy.broadcast(self.budget.progress(self.step)))
        self.trainer.should_stop = self.progress >= 1

    @torch.no_grad()
    def _update_average(self) -> None:
        if self.average is not None:
            average, current = self.state_pair
            torch._foreach_lerp_(average, current, 1 / (1 + EMA_SPAN * self.step))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        del checkpoint["loops"]  # the step alone says where to go on
        checkpoint["position"] = (self.step, self.progress, self.budget.elapsed, self.budget.setup_seconds)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.step, self.progress, elapsed, setup_seconds = checkpoint["position"]
        self.budget.setup_seconds = setup_seconds + self.budget.elapsed
        self.budget.started -= elapsed


def _floating_state(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]
