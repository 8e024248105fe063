import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

EXAMPLES_PER_KIND = 5


def command(
    data: Annotated[Path, typer.Argument(help="Images with YOLO, COCO, Pascal VOC or LabelMe labels, or crops.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every problem listed.")] = False,
    group: Annotated[
        str | None, typer.Option(help="`folder`, or a regular expression on the image path that names its sample.")
    ] = None,
    crops: Annotated[
        bool | None, typer.Option(help="Whether each image is one grain and each folder a taxon. Default: if clear.")
    ] = None,
) -> None:
    """Report a data set's classes, box sizes, label faults and copies across splits.

    Example: pollen-lab check my_slides --group folder
    """
    from pollen_lab.datasets.loading import load_dataset
    from pollen_lab.datasets.survey import survey

    result = survey(load_dataset(data, group, warn=False, crops=crops))
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        _print_contents(result)
        _print_problems(result["problems"])


def _print_contents(result: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    splits = result["splits"]
    origin = "".join(f", {kind}" for kind in ("synthetic", "composited") if result[kind])
    form = "a folder of crops per taxon" if result["format"] == "crops" else f"{result['format']} labels"
    print(f"{result['images']} images and {result['boxes']} boxes ({form}{origin})")
    headers = [*splits, "min px", "median px", "max px"]
    columns = [Column(header, justify="right") for header in headers]
    table = Table(Column("", overflow="fold"), *columns, box=box.SIMPLE_HEAD)
    for key in ("images", "empty_images", "groups", "boxes"):
        table.add_row(key.replace("_", " "), *(str(split[key]) for split in splits.values()))
    table.add_section()
    for taxon, sizes in result["box_sizes"].items():
        counts = [str(split["classes"][taxon]) for split in splits.values()]
        table.add_row(taxon, *counts, *(f"{side:.0f}" for side in (sizes or {}).values()))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _print_problems(problems: list[dict[str, str]]) -> None:
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem["kind"]].append(problem)
    for kind, found in by_kind.items():
        print(f"{kind}: {len(found)}")
        for problem in found[:EXAMPLES_PER_KIND]:
            print(f"  {problem['file']}: {problem['message']}")
        if len(found) > EXAMPLES_PER_KIND:
            print(f"  and {len(found) - EXAMPLES_PER_KIND} more, which --json lists")
    if not problems:
        print("No problems found.")
