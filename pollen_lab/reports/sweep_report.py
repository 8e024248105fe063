"""Writes a sweep's table as CSV, Markdown and LaTeX, and its page."""

from pathlib import Path

from pollen_lab.core.files import read_json, write_text
from pollen_lab.core.tables import write_table
from pollen_lab.reports import sweep_figures, table_text
from pollen_lab.reports.figures import save_figure
from pollen_lab.reports.page import write_page
from pollen_lab.reports.run_report import FIGURES
from pollen_lab.reports.sweep_table import are_outliners, sweep_rows, sweep_table
from pollen_lab.training.sweeps.record import SEARCH_FILE, job_state, read_sweep

TABLE_FILE = "table.csv"
MOST_GRAD_CAM_ROWS = 8


def write_sweep_report(folder: Path) -> dict[str, Path]:
    """Returns the pictures of the page by name."""
    sweep = read_sweep(folder)
    rows, title = sweep_rows(folder, sweep), sweep.options.title
    table = sweep_table(rows, sweep)
    cells, notes = table_text.formatted(table), table_text.table_notes(table, rows)
    write_table(folder / TABLE_FILE, table.round(5))
    write_text(folder / "table.md", table_text.markdown(title, cells, notes))
    write_text(folder / "table.tex", table_text.latex(title, cells, notes))

    figures = {}
    if any(row.runs for row in rows):
        if not are_outliners(rows):
            figures["scores"] = sweep_figures.score_intervals(table)
        figures["curves"] = sweep_figures.learning_curves(rows, "dice" if are_outliners(rows) else "map50")
        if sweep.options.is_search and (folder / SEARCH_FILE).is_file():
            figures["search"] = sweep_figures.search_overview(read_json(folder / SEARCH_FILE))
    pictures = {name: save_figure(figure, folder / FIGURES / f"{name}.png") for name, figure in figures.items()}
    panels = {row.key: row.runs[0].path / FIGURES / "grad_cam_grains.jpg" for row in rows if row.runs}
    pictures |= {f"Grad-CAM: {key}": file for key, file in list(panels.items())[:MOST_GRAD_CAM_ROWS] if file.is_file()}
    jobs = [(job, *job_state(folder / job.folder)) for job in sweep.jobs]
    write_page(
        folder / "report.html", "sweep.html", title=title, cells=cells, notes=notes, pictures=pictures, jobs=jobs
    )
    return pictures
