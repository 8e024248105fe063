"""A sweep's table for reading: formatted cells, as Markdown or LaTeX, with notes on how to read it."""

import re
from collections.abc import Sequence

import pandas as pd

from pollen_lab.reports.run_report import SIZING_TITLES
from pollen_lab.reports.sweep_table import RESAMPLED, Row, are_outliners
from pollen_lab.reports.training_figures import METRIC_TITLES

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",  # at the start of a row, it would join the line break before it
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
}


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """Text cells under readable heads. Columns with nothing to say are left out."""

    def cells(pattern: str, *names: str) -> list[str]:
        values = table.reindex(columns=names).itertuples(index=False)
        return ["" if any(map(pd.isna, row)) else pattern.format(*row) for row in values]

    def joined(*parts: list[str]) -> list[str]:
        return ["".join(row) for row in zip(*parts, strict=True)]

    columns = {"Row": cells("{}", "label" if "label" in table else "row"), "Config": cells("{}", "config")}
    columns |= {"Status": cells("{}", "status")} if (table["status"] != "finished").any() else {}
    columns |= {"Split": cells("{}", "split"), "Runs": cells("{}", "runs"), "Grains": cells("{:.0f}", "grains")}
    for name, title in METRIC_TITLES.items():
        columns[title] = joined(cells("{:.3f}", name), cells(" ± {:.3f}", f"{name}_sd"))
        columns[f"{title} 95%"] = cells("{:.3f} to {:.3f}", f"{name}_lo95", f"{name}_hi95")
    for name, title in SIZING_TITLES["outline"].items():
        columns[title] = joined(cells("{:.2%}", name), cells(" ± {:.2%}", f"{name}_sd"))
    for name in RESAMPLED:
        columns[f"Δ {METRIC_TITLES[name]}"] = cells("{:+.3f} (p {:.3f})", f"{name}_gain", f"{name}_p")
    columns |= {"Parameters": cells("{:,.0f}", "parameters"), "GFLOPs": cells("{:.1f}", "gflops")}
    columns |= {"ms": cells("{:.1f}", "latency_ms"), "Steps": cells("{:.0f}", "steps")}
    columns |= {f"Paper: {title}": cells("{:.3f}", f"paper_{name}") for name, title in METRIC_TITLES.items()}
    return pd.DataFrame({head: texts for head, texts in columns.items() if any(texts)})


def table_notes(table: pd.DataFrame, rows: Sequence[Row]) -> list[str]:
    scored = [row for row in rows if row.runs]
    runs = [run for row in scored for run in row.runs]
    if not runs:
        return ["No job has finished."]
    steps = sorted({int(run.history["step"].iloc[-1]) for run in runs if run.history is not None})
    schedules = [run.config["schedule"] for run in runs]
    notes, outliners = [], are_outliners(rows)
    if not outliners and not all(
        s["name"] == "paper" and s["epochs"] >= 200 and not s["max_steps"] and not s["max_minutes"] for s in schedules
    ):
        notes.append(
            "Reduced budget: this is not the paper's schedule of 200 epochs at 640 px, and may favour small models."
        )
    if len(steps) == 1:
        notes.append(f"Every run had equal optimiser steps ({steps[0]:,}), not equal time.")
    elif steps:
        notes.append(
            f"The runs had unequal optimiser steps ({steps[0]:,} to {steps[-1]:,}); schedule.max_steps evens them."
        )
    pretrained = [
        row.key for row in rows if any(r.config["model"].get("pretrained") or r.config["init_from"] for r in row.runs)
    ]
    notes.append(f"Pretrained weights in: {'; '.join(pretrained)}." if pretrained else "No pretrained weights.")
    for kind in ("synthetic", "composited"):
        made = [row for row in scored if any(scores.get(kind) for run in row.runs for scores in run.scores.values())]
        if made:
            where = "" if made == scored else f" in: {'; '.join(row.key for row in made)}"
            notes.append(f"The data is {kind}{where}.")
    if outliners:
        if len({frozenset(run.record["data_fingerprint"] for run in row.runs) for row in scored}) > 1:
            notes.append("The rows were not all trained and scored on the same data.")
        return [
            *notes,
            "± is the sd over runs. Errors are relative: medians are of their magnitude, a bias is their mean.",
        ]
    if len({frozenset(row.images(table["split"].iloc[-1])) for row in scored}) > 1:
        notes.append("The rows were not all scored on the same images. Only those with a Δ compare with the first.")
    if (table["split"] == "val").any():
        notes.append("Each model and its threshold were chosen on val, so scores on val lean high.")
    seeds = min(len({run.config["seed"] for run in row.runs}) for row in scored)
    notes.append(
        "± is the sd over runs. Intervals come from resampling images"
        + (
            ", and from the spread between seeds."
            if seeds > 1
            else "; with one seed they leave out training's own noise."
        )
    )
    if "map50_gain" in table:
        notes.append("Δ is against the first row, paired on the same images; p is Holm-adjusted over the rows.")
    if timed_on := {run.record["timed_on"] for run in runs if "timed_on" in run.record and "gflops" in table}:
        notes.append(f"GFLOPs and ms are for one 640 px image, on {' and '.join(sorted(timed_on))}.")
    if "paper_f1" in table:
        notes.append("The Paper columns are published figures on TPPOL23: other data, and not measured here.")
        if ((table["paper_precision"] + table["paper_recall"]) / 2 - table["paper_f1"]).abs().max() < 1e-4:
            notes.append("That table's F1 is the arithmetic mean of precision and recall; ours is harmonic.")
    return notes


def markdown(title: str, cells: pd.DataFrame, notes: Sequence[str]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$])", r"\\\1", text)

    head, *body = ["| " + " | ".join(map(plain, row)) + " |" for row in [cells.columns, *cells.to_numpy()]]
    lines = [f"# {plain(title)}", "", head, "|---" * cells.shape[1] + "|", *body, ""]
    return "\n".join(lines + [f"- {plain(note)}" for note in notes]) + "\n"


def latex(title: str, cells: pd.DataFrame, notes: Sequence[str]) -> str:
    def plain(text: str) -> str:
        return text.translate(str.maketrans(LATEX))

    head, *body = [" & ".join(map(plain, row)) + r" \\" for row in [cells.columns, *cells.to_numpy()]]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        rf"\caption{{{plain(' '.join([f'{title}.', *notes]))}}}",
        rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
