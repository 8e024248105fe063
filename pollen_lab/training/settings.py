"""The checked form of a run's config. What each setting means, and its default, stands in conf/."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Task(Section):
    name: Literal["detector", "classifier", "selector", "outline"]
    explained_grains: NonNegativeInt
    measure_cost: bool


class Slides(Section):
    fields: PositiveInt
    size: PositiveInt
    um_per_px: PositiveFloat
    seed: NonNegativeInt


class AugmentedSet(Section):
    split: Literal["before", "after"] | None
    grains: PositiveInt | None
    draws_per_grain: PositiveInt


class Data(Section):
    root: Path | None
    crops: bool | None
    backgrounds: Path | None
    crop_scale: PositiveFloat
    composed_fields: PositiveInt
    one_taxon: bool
    planes: Literal["sharpest", "fused"]
    group: str | None
    split_seed: NonNegativeInt
    fold: NonNegativeInt | None
    folds: int = Field(ge=2)
    um_per_px: PositiveFloat | None
    grain_px: PositiveFloat | None
    scale: float | None = Field(gt=0, le=16)
    tile: int | None = Field(gt=0, le=4096)
    background_share: NonNegativeFloat
    augmented_set: AugmentedSet
    slides: Slides
    demo_minutes: PositiveFloat | None


class Classifier(Section):
    backbone: str
    side: int = Field(ge=32, le=1024)
    other: list[str]
    nonpollen_share: NonNegativeFloat
    lr_factor: PositiveFloat
    budget_share: float = Field(gt=0, lt=1)


class Outline(Section):
    backbone: str | None
    side: int = Field(ge=32, le=1024)
    turns: int = Field(ge=2, le=32)
    scored_grains: int = Field(ge=2)


class Schedule(Section):
    name: str
    epochs: PositiveInt | None
    max_steps: PositiveInt | None
    max_minutes: PositiveFloat | None
    default_steps: PositiveInt
    optimizer: Literal["adam", "adamw", "muon"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)
    final_lr: float = Field(ge=0, le=1)
    clip_norm: PositiveFloat | None
    ema: bool
    batch_size: int = Field(ge=2)
    window: int | None = Field(ge=64, le=4096)
    workers: NonNegativeInt | None
    validations: PositiveInt

    @property
    def has_budget(self) -> bool:
        return bool(self.epochs or self.max_steps or self.max_minutes)


class Hardware(Section):
    accelerator: Literal["auto", "cpu", "cuda", "gpu", "mps"]
    devices: PositiveInt
    num_nodes: PositiveInt
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"]
    micro_batch: PositiveInt | None
    memory_gb: PositiveFloat | None
    checkpoint_minutes: NonNegativeFloat
    export_int8: bool = False

    @property
    def processes(self) -> int:
        return self.devices * self.num_nodes


class Tracking(Section):
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None
    group: str | None


class RunSettings(Section):
    task: Task
    data: Data
    model: dict[str, Any]
    classifier: Classifier | None = None
    outline: Outline | None = None
    aug: dict[str, Any]
    schedule: Schedule
    trainer: Hardware
    logger: Tracking
    seed: NonNegativeInt
    run_dir: Path
    init_from: Path | None

    @property
    def has_two_stages(self) -> bool:
        return self.task.name == "detector" and self.classifier is not None

    def changed(self, changes: Mapping[str, Any]) -> "RunSettings":
        """A copy with other values for some dotted names."""
        values = self.model_dump()
        for name, value in changes.items():
            *sections, key = name.split(".")
            functools.reduce(dict.__getitem__, sections, values)[key] = value
        return RunSettings(**values)

    def identity(self) -> dict[str, Any]:
        """The settings that make a run what it is. Where and on what it runs is not among them."""
        aside: Any = {"run_dir": True, "trainer": True, "logger": True, "task": {"measure_cost"}}
        return self.model_dump(mode="json", exclude=aside | ({} if self.outline else {"outline": True}))


def was_launched() -> bool:
    """Whether this process is one of several that torchrun, Slurm or we have started for one run."""
    return "LOCAL_RANK" in os.environ or is_slurm_task()


def is_slurm_task() -> bool:
    return int(os.environ.get("SLURM_NTASKS", 1)) > 1
