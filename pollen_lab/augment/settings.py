"""What a file of conf/aug may hold."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pollen_lab.core.errors import validated


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class StepSettings(_Section):
    """Further keys are the operation's parameters."""

    model_config = ConfigDict(extra="allow")
    paper: str = ""  # what Table 2 calls the step
    p: float = Field(0.5, ge=0, le=1)


class RecipeSettings(_Section):
    grains: int = Field(0, ge=0)  # in the paper's data set
    factor: float | None = Field(None, gt=0)
    synonyms: list[str] = []
    steps: dict[str, StepSettings]


class Settings(_Section):
    name: str
    strength: float = Field(1.0, ge=0)
    max_factor: float = Field(8.0, ge=1)
    clean_first_draw: bool = False
    pooled: bool = False
    recipe_factors: bool = True
    map: dict[str, str] | None = None
    map_by_rank: bool = False
    default: dict[str, StepSettings] = {}
    recipes: dict[str, RecipeSettings] = {}


def read_settings(config: Mapping[str, Any]) -> Settings:
    return validated(Settings, dict(config), "In aug:", "The settings are listed in docs/augmentation.md.")
