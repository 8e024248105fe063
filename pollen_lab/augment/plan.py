"""Which recipe each taxon gets, and how often its grains are drawn."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pollen_lab.augment.patch import Cut, Patch
from pollen_lab.augment.recipe import Recipe, build_recipe
from pollen_lab.augment.settings import Settings, read_settings
from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.taxa import taxon_key


@dataclass(frozen=True)
class TaxonPlan:
    taxon: str
    grains: int
    factor: float
    recipe: Recipe | None  # None: any of the recipes, chosen anew for each draw
    reason: str

    @property
    def draws(self) -> int:
        return int(self.grains * self.factor + 1e-6)


@dataclass(frozen=True)
class AugmentationPlan:
    name: str
    rows: list[TaxonPlan]
    recipes: list[Recipe]  # the named ones; Table 2's for `tppol23`
    default: Recipe
    clean_first_draw: bool  # one draw per grain and epoch is to be left as it is

    @property
    def draws(self) -> list[int]:
        """Per taxon, how many windows around its grains an epoch holds."""
        return [row.draws for row in self.rows]

    def apply(self, cut: Cut, size: int, taxon: int | None, grain: int | None, rng: np.random.Generator) -> Patch:
        """The window, transformed by the taxon's recipe aimed at outline `grain`.

        A window drawn anywhere has neither. It gets each recipe as often as grains do, so no effect betrays a grain.
        """
        if taxon is None:
            ends = np.cumsum(self.draws)
            taxon = int(np.searchsorted(ends, rng.random() * ends[-1], side="right")) % len(ends)
        recipe = self.rows[taxon].recipe or self.recipes[rng.integers(len(self.recipes))]
        return recipe.apply(cut, size, grain, rng)

    def summary(self) -> str:
        grains = [row.grains for row in self.rows]
        width = max(len(name) for name in ["taxon", *(row.taxon for row in self.rows)])
        lines = [f"Augmentation: {self.name}", f"{'taxon':<{width}}   grains  factor    draws  recipe"]
        for row in self.rows:
            recipe = f"{row.recipe.name if row.recipe else 'any'} ({row.reason})"
            lines.append(f"{row.taxon:<{width}} {row.grains:>8,} {row.factor:>7.2f} {row.draws:>8,}  {recipe}")
        lines.append(f"{'total':<{width}} {sum(grains):>8,} {'':>7} {sum(self.draws):>8,}")
        if np.count_nonzero(grains) > 1:
            lines.append(f"CV between taxa: {variation(grains):.3f} before, {variation(self.draws):.3f} after")
        return "\n".join(lines)


def variation(counts: Sequence[int]) -> float:
    """The coefficient of variation (Eq. 1) over the taxa that have grains."""
    present = [count for count in counts if count]
    return float(np.std(present, ddof=1) / np.mean(present))


def plan_augmentation(config: Mapping[str, Any], taxa: Sequence[str], counts: Sequence[int]) -> AugmentationPlan:
    """The plan for taxa with these numbers of grains. `config` is a file of conf/aug as a plain dict."""
    settings = read_settings(config)
    if not settings.recipes and (settings.map or settings.pooled):
        raise UserError(f"aug={settings.name} has no recipes to map or pool. Use aug=tppol23.")
    default = build_recipe("default", settings.default, settings.strength, "aug.default")
    recipes = {
        name: build_recipe(name, recipe.steps, settings.strength, f"aug.recipes.{name}.steps")
        for name, recipe in settings.recipes.items()
    }
    grains = {taxon: int(count) for taxon, count in zip(taxa, counts, strict=True)}
    chosen = (_by_rank(settings, grains) if settings.map_by_rank and recipes else _by_name(settings, taxa)) | _mapped(
        settings, taxa
    )
    rows = []
    for taxon, count in grains.items():
        name, reason = chosen.get(taxon, ("", "not in Table 2" if recipes else "the same for all taxa"))
        factor = min(settings.max_factor, max(grains.values()) / count) if count else 1.0
        if name and settings.recipe_factors and not settings.map_by_rank:
            factor = settings.recipes[name].factor or factor
        recipe = None if settings.pooled else recipes.get(name, default)
        rows.append(TaxonPlan(taxon, count, factor, recipe, "pooled" if settings.pooled else reason))
    return AugmentationPlan(settings.name, rows, list(recipes.values()), default, settings.clean_first_draw)


def _recipe_named(settings: Settings, taxon: str) -> str | None:
    """The recipe for `Pinus`, `pinus_sylvestris`, `Pinus-type` or `Pinus (Pinaceae)`, or for a synonym."""
    names = {taxon_key(alias): name for name, recipe in settings.recipes.items() for alias in [*recipe.synonyms, name]}
    first_word = re.findall(r"[^\W\d_]+", taxon_key(taxon))[:1]
    return next((names[key] for key in [taxon_key(taxon), *first_word] if key in names), None)


def _by_name(settings: Settings, taxa: Sequence[str]) -> dict[str, tuple[str, str]]:
    return {
        taxon: (name, "Table 2's own" if taxon_key(name) == taxon_key(taxon) else "Table 2's, by a related name")
        for taxon in taxa
        if (name := _recipe_named(settings, taxon))
    }


def _by_rank(settings: Settings, grains: Mapping[str, int]) -> dict[str, tuple[str, str]]:
    """The commonest taxon takes the recipe of the paper's commonest, and so on, starting over after the last."""
    names = sorted(settings.recipes, key=lambda name: -settings.recipes[name].grains)
    ranked = sorted(grains, key=lambda taxon: -grains[taxon])
    return {taxon: (names[rank % len(names)], f"mapped by rank {rank + 1}") for rank, taxon in enumerate(ranked)}


def _mapped(settings: Settings, taxa: Sequence[str]) -> dict[str, tuple[str, str]]:
    known = {taxon_key(taxon): taxon for taxon in taxa}
    chosen = {}
    for taxon, wanted in (settings.map or {}).items():
        if taxon_key(taxon) not in known:
            raise UserError(f"aug.map: the data has no taxon '{taxon}'. {suggestion(taxon, taxa)}")
        name = _recipe_named(settings, wanted)
        if name is None:
            raise UserError(f"aug.map: there is no recipe '{wanted}'. {suggestion(wanted, settings.recipes)}")
        chosen[known[taxon_key(taxon)]] = (name, "mapped")
    return chosen
