"""What a file of conf/aug may hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pollen_lab.core.errors import UserError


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


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turns a failed validation into a message that names the key."""
    try:
        yield
    except ValidationError as error:
        fault: Any = error.errors()[0]
        key = ".".join(map(str, [where, *fault["loc"]]))
        if fault["type"] == "extra_forbidden":
            raise UserError(f"{key} is not a setting. Check its spelling, or remove it.") from error
        raise UserError(f"{key}: {fault['msg']}.") from error
    except ValueError as error:  # albumentations passes its validation errors on as text
        raise UserError(f"{where}: {str(error).split('For further information')[0].strip()}") from error
