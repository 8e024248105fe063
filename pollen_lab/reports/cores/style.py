"""The choices of a diagram."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagramStyle:
    values: str = "percent"  # or concentration, or influx
    zones: int | None = None  # None leaves it to the broken stick
    by_age: bool = False  # space the samples by age, not by depth
    max_taxa: int = 80  # the most abundant are drawn
    exaggeration: float = 5.0
