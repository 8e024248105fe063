from types import SimpleNamespace

from PIL import Image

from pollen_lab.core.detections import Detections
from pollen_lab.core.tables import read_table
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.evaluation.results import write_results
from pollen_lab.reports.run_report import write_run_report
from pollen_lab.reports.score_figures import precision_recall_curves

TAXA = ["=SUM(A1)", r"_a $\bad{$ 5%", "<script>x</script>"]  # as mathematics, the second could not be drawn


def test_names_stay_text_and_a_taxon_without_grains_shows_its_false_positives(tmp_path):
    Image.new("RGB", (64, 32)).save(tmp_path / "field.png")
    found = Detections.of([[x, 5, x + 10, 15] for x in (0, 20, 40)], [0, 1, 2], [0.9] * 3)
    outcomes = {"val": [Outcome(tmp_path / "field.png", found[:2], found, Detections.empty())]}
    dataset = SimpleNamespace(taxa=TAXA, synthetic=True, composited=False, problems=[])
    metrics = write_results(tmp_path, outcomes, 0.5, dataset)
    page = "".join(write_run_report(tmp_path).read_text("utf-8").split())
    assert f"<td>&lt;script&gt;x&lt;/script&gt;</td><td>0</td>{'<td>n/a</td>' * 5}<td>1</td>" in page
    assert "<script" not in page and metrics["map50"] == 1
    assert read_table(tmp_path / "per_taxon.csv").text("taxon") == TAXA
    assert "\n'=SUM(A1)," in (tmp_path / "per_taxon.csv").read_text("utf-8")
    (legend,) = precision_recall_curves(metrics, "val").legends
    assert legend.get_texts()[1].get_text() == f"{TAXA[1]} 1.00"
