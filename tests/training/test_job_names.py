from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.training.sweeps.record import job_for


def test_a_jobs_folder_has_a_name_that_any_system_and_any_override_takes():
    folder = job_for(["model=yolo11n", "data.root=C:\\a b/c=d"], run_settings(compose([])), "").folder
    assert "yolo11n" in folder and not set(folder) & set("=:/\\ ")
