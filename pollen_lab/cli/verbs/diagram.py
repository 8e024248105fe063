"""`pollen-lab diagram`: a stratigraphic diagram from counts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pollen_lab.cli.core_options import Ages, Marker, MaxTaxa, Out, Samples, Taxa, Values, Zones
from pollen_lab.reports.cores.style import DiagramStyle


def command(
    counts: Annotated[Path, Argument(help="A count table (CSV, Excel, Neotoma, Tilia), or a count folder.")],
    out: Out,
    values: Values = DiagramStyle.values,
    ages: Ages = None,
    samples: Samples = None,
    taxa: Taxa = None,
    marker: Marker = None,
    tablets: Annotated[float | None, Option(help="Tablets, or ml of suspension, in every sample.")] = None,
    spores_per_tablet: Annotated[float | None, Option(help="Markers in a tablet, or in a ml of suspension.")] = None,
    tablet_sd: Annotated[float | None, Option(help="The standard deviation of one tablet.")] = None,
    volume: Annotated[float | None, Option(help="The volume of every sample, in cm³.")] = None,
    weight: Annotated[float | None, Option(help="The weight of every sample, in grams.")] = None,
    chronology: Annotated[str | None, Option(help="Which of the file's own chronologies to use.")] = None,
    zones: Zones = None,
    by_age: Annotated[bool, Option("--by-age", help="Space the samples by age, not by depth.")] = False,
    max_taxa: MaxTaxa = DiagramStyle.max_taxa,
    exaggeration: Annotated[float, Option(min=1, help="Of the pale curves; 1 for none.")] = DiagramStyle.exaggeration,
) -> None:
    """Draw a pollen diagram with zones, and write percentages, concentrations and influx.

    Example: pollen-lab diagram counts.csv --ages ages --out diagram
    """
    from pollen_lab.palaeo.counts.table import CountOptions
    from pollen_lab.reports.cores.diagram import diagram_core

    amounts = {
        "tablets": tablets,
        "spores_per_tablet": spores_per_tablet,
        "spores_per_tablet_sd": tablet_sd,
        "volume_cm3": volume,
        "weight_g": weight,
    }
    given = {name: amount for name, amount in amounts.items() if amount is not None}
    style = DiagramStyle(values, zones, by_age, max_taxa, exaggeration)
    profile = diagram_core(counts, out, CountOptions(samples, taxa, marker, chronology, given), ages, style)
    print(
        f"Samples: {len(profile.counts.samples)}. Zones: {profile.zones}. Wrote {out / 'diagram.png'} and its tables."
    )
