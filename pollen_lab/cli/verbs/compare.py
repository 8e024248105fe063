"""`pollen-lab compare`: manual against automatic counts."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pollen_lab.cli.core_options import Ages, Marker, MaxTaxa, Out, Samples, Taxa, Values, Zones
from pollen_lab.reports.cores.style import DiagramStyle


def command(
    manual: Annotated[Path, Argument(help="The reference count table.")],
    auto: Annotated[Path, Argument(help="The count table, or count folder, to judge.")],
    out: Out,
    values: Values = DiagramStyle.values,
    ages: Ages = None,
    samples: Samples = None,
    taxa: Taxa = None,
    marker: Marker = None,
    zones: Zones = None,
    max_taxa: MaxTaxa = DiagramStyle.max_taxa,
) -> None:
    """Compare two counts of the same samples: errors, bias, dissimilarity and zones.

    Example: pollen-lab compare manual.xlsx counted --out comparison
    """
    from pollen_lab.palaeo.counts.table import CountOptions
    from pollen_lab.reports.cores.comparison import compare_counts

    style = DiagramStyle(values, zones, max_taxa=max_taxa)
    result = compare_counts(manual, auto, out, CountOptions(samples, taxa, marker), ages, style)
    for name, value in result.summary().items():
        print(f"{name.replace('_', ' ')}: {round(value, 4) if isinstance(value, float) else value}")
    print(f"Wrote {out / 'errors.csv'} and the figures.")
