from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="A sweep's folder, or any folder of runs.")]) -> None:
    """Write table.csv, table.md, table.tex and report.html from the jobs as they stand, also during a sweep.

    \b
    Example:
      pollen-lab report sweeps/table5
    """
    from pollen_lab.core.files import read_text
    from pollen_lab.reports.sweep_report import write_sweep_report

    write_sweep_report(folder)
    typer.echo(read_text(folder / "table.md"))
    typer.echo(f"Report: {folder / 'report.html'}", err=True)
