"""The options that the verbs which read count tables share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(help="A new folder for the results.")]
Samples = Annotated[Path | None, typer.Option(help="A sample sheet: sample, depth, volume or weight, tablets, marker.")]
Taxa = Annotated[Path | None, typer.Option(help="A table of taxon, name, group, in_sum, such as an edited taxa.csv.")]
Marker = Annotated[str | None, typer.Option(help="The column that counts the marker, such as Lycopodium.")]
Ages = Annotated[Path | None, typer.Option(help="The folder that `age` wrote, or a table of depth and age.")]
Values = Annotated[str, typer.Option(help="percent, concentration or influx.")]
Zones = Annotated[int | None, typer.Option(help="The number of zones. By default, as the broken stick supports.")]
MaxTaxa = Annotated[int, typer.Option(min=1, max=300, help="Draw at most this many taxa, the most abundant.")]
