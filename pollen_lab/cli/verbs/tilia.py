"""`pollen-lab tilia`: a count table as a Tilia file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pollen_lab.cli.core_options import Marker, Samples, Taxa
from pollen_lab.core.errors import UserError


def command(
    counts: Annotated[Path, Argument(help="A count table in any layout, or a count folder.")],
    out: Annotated[Path, Option(help="The .tlx file to write.")],
    samples: Samples = None,
    taxa: Taxa = None,
    marker: Marker = None,
) -> None:
    """Convert counts, with their groups and laboratory data, to Tilia's format.

    Example: pollen-lab tilia counts.csv --out core.tlx
    """
    from pollen_lab.palaeo.counts.export import write_tilia
    from pollen_lab.palaeo.counts.table import CountOptions, read_counts

    if out.exists() or out.suffix.lower() != ".tlx":
        raise UserError(f"--out {out} must name a new file that ends in .tlx.")
    write_tilia(out, read_counts(counts, CountOptions(samples, taxa, marker)))
    print(f"Wrote {out}.")
