from pathlib import Path
from typing import Annotated, Any

import typer

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import require_unused, shipped_folder, write_text


def command(
    out: Annotated[Path, typer.Option(help="A new folder for recipes.png and table.txt.")],
    data: Annotated[Path | None, typer.Argument(help="Labelled images. Without them: the paper's counts.")] = None,
    aug: Annotated[str, typer.Option(help="A file of conf/aug.")] = "tppol23",
    overrides: Annotated[list[str] | None, typer.Option("--set", help="As in training: aug.map_by_rank=true.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed shows other grains and draws.")] = 0,
) -> None:
    """Draw a contact sheet of every augmentation recipe, and print each taxon's factor and draws.

    Example: pollen-lab recipes my_slides --out sheet --set aug.map_by_rank=true
    """
    require_unused(out)
    config = _composed(aug, overrides or [])

    import numpy as np

    from pollen_lab.augment.plan import plan_augmentation
    from pollen_lab.datasets.fields import grains_per_taxon
    from pollen_lab.datasets.loading import load_dataset
    from pollen_lab.datasets.synthetic.morphology import ABUNDANCE
    from pollen_lab.reports.recipe_sheet import Example, draw_recipe_sheet, generated_example, labelled_example

    rng = np.random.default_rng(seed)
    if data is None:
        taxa, counts = list(ABUNDANCE), list(ABUNDANCE.values())
        counted, source = "the paper's Table 2", "synthetic grains"
    else:
        dataset = load_dataset(data)
        fields = dataset.splits.get("train", dataset.fields)
        taxa, counts = dataset.taxa, grains_per_taxon(fields, len(dataset.taxa)).tolist()
        counted = f"the train split of {data}" if "train" in dataset.splits else f"all of {data}"
        source = f"{'synthetic ' * dataset.synthetic}grains of {dataset.root.name}"
        if not any(counts):
            raise UserError(f"There is no labelled grain in {counted}. Label some, or name another folder.")

    def example_of(taxon: str) -> Example:
        return generated_example(taxon, rng) if data is None else labelled_example(fields, taxa.index(taxon), rng)

    plan = plan_augmentation(config, taxa, counts)
    table = f"Grains counted in {counted}\n{plan.summary()}\n"
    sheet = draw_recipe_sheet(plan, example_of, source, out / "recipes.png", rng)
    write_text(out / "table.txt", table)
    print(f"{table}Contact sheet: {sheet}")


def _composed(aug: str, overrides: list[str]) -> Any:
    from hydra.errors import HydraException
    from omegaconf import OmegaConf

    from pollen_lab.cli.composing import compose

    names = [path.stem for path in (shipped_folder("conf") / "aug").glob("*.yaml")]
    if aug not in names:
        raise UserError(f"There is no aug '{aug}'. {suggestion(aug, names)}")
    try:
        return OmegaConf.to_object(compose([f"aug={aug}", *overrides]).aug)
    except HydraException as error:
        raise UserError(f"--set: {error}") from error
