"""The edits that the page can send."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat

Versions = Annotated[dict[str, int], Field(min_length=1)]  # of the grains as the page shows them, by id
Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Number = Annotated[int, Field(ge=0, lt=2**31)]


class Judge(BaseModel):
    action: Literal["confirm", "reject"]
    grains: Versions


class Rename(BaseModel):
    action: Literal["rename"]
    grains: Versions
    taxon: str


class Outline(BaseModel):
    action: Literal["outline"]
    grains: Versions
    good: bool


class Move(BaseModel):
    action: Literal["move"]
    grains: Annotated[Versions, Field(max_length=1)]
    box: Box


class Draw(BaseModel):
    action: Literal["draw"]
    field: Number
    box: Box
    taxon: str
    plane: Number = 0


class Tick(BaseModel):
    action: Literal["tick", "untick"]
    field: Number
    grains: dict[str, int] = {}


class Undo(BaseModel):
    action: Literal["undo"]
    edit: Number


Edit = Annotated[Judge | Rename | Outline | Move | Draw | Tick | Undo, Field(discriminator="action")]
