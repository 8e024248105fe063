"""The wheel, installed outside the checkout. Only its dependencies are borrowed from this environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
SHIPPED = {
    "pollen_lab": "pollen_lab",
    "hydra_plugins": "hydra_plugins",
    "conf": "pollen_lab/conf",
    "experiments/published": "pollen_lab/experiments/published",
}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in ("pollen_lab", "hydra_plugins", "conf", "experiments"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, folder)
    return next(folder.glob("*.whl"))


def test_it_holds_every_file_of_the_package(wheel):
    wanted = {
        f"{inside}/{file.relative_to(CHECKOUT / folder).as_posix()}"
        for folder, inside in SHIPPED.items()
        for file in (CHECKOUT / folder).rglob("[!.]*.*")
        if "__pycache__" not in file.parts
    }
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_it_trains_and_runs_the_demo(wheel, tmp_path):
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", vars={"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python = shutil.which("python", path=paths["scripts"])
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    command = shutil.which("pollen-lab", path=paths["scripts"])
    assert run(python, "-c", "import pollen_lab; print(pollen_lab.__file__)", cwd=tmp_path).startswith(paths["purelib"])

    run(command, "generate", "--out", "slides", "--fields", 10, "--marker", cwd=tmp_path)
    overrides = ["model=pollen_lite", "data.root=slides", "schedule.max_steps=60", "run_dir=run"]
    run(command, "train", *overrides, cwd=tmp_path)
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["map50"] > 0
    run(command, "demo", "--model", "run", "--grains", 10, cwd=tmp_path)
    assert (tmp_path / "demo" / "diagram" / "diagram.png").is_file()
