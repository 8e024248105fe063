from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize(
    ("name", "table", "rows"), [("research", "runs/table.csv", 2), ("slide_to_diagram", "diagram/influx.csv", 18)]
)
def test_a_notebook_runs_to_its_picture(tmp_path, name, table, rows):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += "\nOUT, FIELDS, STEPS, GRAINS = Path('out'), 10, 60, 10"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert len(pd.read_csv(tmp_path / "out" / table)) == rows
    assert any("image/png" in output.get("data", {}) for output in notebook.cells[-1].outputs)
