"""Commands are killed at random moments, or run out of disk, and are then run again to the same result."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

resource = pytest.importorskip("resource")


@pytest.fixture(scope="module")
def jobs(quick, fitted_run, tiny_slides):
    """For each, its arguments but for the output folder, and the files that must come out the same."""
    training = ["train", *quick, "model=pollen_lite", "schedule.max_steps=60", "trainer.checkpoint_minutes=0"]
    return {
        "count": (["count", fitted_run, tiny_slides, "--um-per-px", 1, "--out={}"], ["*.csv", "crops/**/*.*"]),
        "train": ([*training, "run_dir={}"], ["model/*.safetensors", "per_taxon.csv"]),
        "sweep": ([*training, "-m", "seed=0,1", "sweep_dir={}"], ["*/model/*.safetensors", "*/per_taxon.csv"]),
    }


@pytest.fixture
def job(request, jobs, cli, tmp_path):
    words, patterns = jobs[request.param]

    def arguments(name):
        return [str(word).replace("{}", str(tmp_path / name)) for word in words]

    def start(name, **options):
        command = [sys.executable, "-m", "pollen_lab", *arguments(name)]
        options["env"] = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep a cut-off .pyc
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options)

    def results(name):
        files = [file for pattern in patterns for file in (tmp_path / name).glob(pattern) if file.name[0] != "."]
        return {file.relative_to(tmp_path / name): file.read_bytes() for file in files}

    def finish(name):
        assert cli(*arguments(name)) == 0
        return results(name)

    clean = finish("clean")
    assert len(clean) > 1
    return SimpleNamespace(start=start, results=results, finish=finish, clean=clean)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("job", ["count", slow("train"), slow("sweep")], indirect=True)
def test_killed_again_and_again(job, tmp_path):
    """Each kill comes a random while after the command has begun to write."""

    def latest_change():
        with contextlib.suppress(FileNotFoundError):
            return max((file.stat().st_mtime_ns for file in (tmp_path / "cut").rglob("*")), default=0)

    chance, kills = random.Random(0), 0
    for longest_wait in (0.05, 0.2, 0.5, 2, 4):
        before, process = latest_change(), job.start("cut")
        while process.poll() is None and latest_change() == before:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, longest_wait))
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        message = process.communicate()[1]
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL, message
        kills += 1
    assert kills and job.finish("cut") == job.clean


@pytest.mark.parametrize(
    ("job", "room"),
    [("count", 600), ("count", 6000), ("train", 4_000_000), slow("train", 600), slow("train", 100_000)],
    indirect=["job"],
)
def test_the_disk_fills_up(job, room):
    """A limit on each file's size makes writes stop part-way, as a full disk does."""
    process = job.start("full", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    message = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in message, message
    assert "File too large" in message
    assert job.finish("full") == job.clean
