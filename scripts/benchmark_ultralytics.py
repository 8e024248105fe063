"""Races `pollen_lite` against Ultralytics' YOLO11n: same cores, same splits, one evaluator, whole commands timed.

python -m venv PEER && PEER/bin/pip install ultralytics==8.4.190 openvino nncf
python scripts/benchmark_ultralytics.py train PEER/bin/python WORK DATA...   time to reach the peer's mAP50-95
python scripts/benchmark_ultralytics.py count PEER/bin/python WORK DATA...   files a second, with those models
python scripts/benchmark_ultralytics.py throughput PEER/bin/python WORK DATA YOLO11n on both sides, on a GPU

Finished runs are kept in WORK, so the benchmark can be stopped and started again. For Linux.
"""

import argparse
import itertools
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import yaml

from pollen_lab.core.detections import Detections
from pollen_lab.core.files import read_json, write_json, write_text
from pollen_lab.datasets.fields import Dataset
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.evaluation.metrics import score
from pollen_lab.evaluation.outcomes import Outcome, read_outcomes
from pollen_lab.evaluation.results import outcomes_file

PEER_RUNTIMES = ("pytorch", "openvino", "openvino-int8", "openvino-int8-batched")
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "WANDB_MODE": "disabled", "CI": "true"}
OFFLINE |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}

Times = dict[str, float]


def timed(command: list[object], log: Path, environment: dict[str, str]) -> Times:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": ""}  # or each start would compile anew
    started, used = time.perf_counter(), cpu_seconds()
    with log.open("a") as output:
        subprocess.run(list(map(str, command)), check=True, stdout=output, stderr=output, env=environment)
    return {"seconds": time.perf_counter() - started, "cpu_seconds": cpu_seconds() - used}


def once(folder: Path, make: Callable[[], Times]) -> Times:
    if not (folder / "time.json").is_file():
        shutil.rmtree(folder, ignore_errors=True)
        write_json(folder / "time.json", make())
    return read_json(folder / "time.json")


@dataclass
class Race:
    """Both sides on one data set."""

    root: Path
    work: Path
    peer_python: Path

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset(self.root, warn=False)

    @cached_property
    def peer_data(self) -> Path:
        """Our reading of the data in YOLO form, so that both sides get the same images, boxes and splits."""
        folder = self.work / "data"
        for split in ("train", "val"):
            (folder / split / "images").mkdir(parents=True, exist_ok=True)
            for number, field in enumerate(self.dataset.splits[split]):
                shutil.copyfile(field.path, folder / split / "images" / f"{number:05}{field.path.suffix}")
                grains, size = field.grains, (field.width, field.height)
                rows = np.column_stack([grains.labels, grains.centres / size, grains.sizes / size])
                lines = ["{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows]
                write_text(folder / split / "labels" / f"{number:05}.txt", "".join(lines))
        layout = {"path": str(folder), "train": "train/images", "val": "val/images", "names": self.dataset.taxa}
        write_text(folder / "data.yaml", yaml.safe_dump(layout))
        return folder / "data.yaml"

    def ours(self, *arguments: object) -> Times:
        return timed([sys.executable, "-m", "pollen_lab", *arguments], self.work / "ours.log", {})

    def peer(self, *arguments: object) -> Times:
        home = self.work.parent / "peer-settings"
        write_text(home / "intel" / "openvino_telemetry", "0")
        (home / "Ultralytics").mkdir(exist_ok=True)
        font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
        shutil.copyfile(font, home / "Ultralytics" / "Arial.ttf")  # or it would download one
        own = {"HOME": str(home), "YOLO_CONFIG_DIR": str(home), "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
        script = Path(__file__).with_name("ultralytics_peer.py")
        return timed([self.peer_python, script, *arguments], self.work / "peer.log", OFFLINE | own)

    def our_run(self, minutes: float, seed: int, overrides: list[str]) -> tuple[Path, Times]:
        """Validated only at its end, as the peer is, so that neither side picks its luckiest model."""
        run = self.work / "-".join([f"ours-{minutes:g}min-seed{seed}", *overrides]).replace("=", "-")
        settings = [f"data.root={self.root}", f"schedule.max_minutes={minutes}", "schedule.validations=1", *overrides]
        return run, once(run, partial(self.ours, "train", "model=pollen_lite", *settings, f"{seed=}", f"run_dir={run}"))

    def peer_run(self, minutes: float, seed: int) -> tuple[Path, Times]:
        run = self.work / f"peer-{minutes:g}min-seed{seed}"
        return run, once(run, partial(self.peer, "train", self.peer_data, run, minutes, seed))

    def peer_outcomes(self, run: Path, padded: bool, runtime: str = "pytorch") -> list[Outcome]:
        out = run / f"val-{runtime}{'-padded' * padded}"
        once(out, partial(self.peer, "validate", self.peer_data, run, runtime, padded, out))
        found = pd.DataFrame(read_json(out / "predictions.json"))
        outcomes = []
        for number, field in enumerate(self.dataset.splits["val"]):
            rows = found[found["image_id"].astype(int) == number]
            boxes = np.reshape(rows["bbox"].tolist(), (-1, 2, 2)).cumsum(1)  # from x, y, width, height
            seen = Detections.of(boxes, rows["category_id"] - 1, rows["score"])
            outcomes.append(Outcome(field.path, field.grains, seen, Detections.empty()))
        return outcomes

    def scores(self, outcomes: list[Outcome]) -> dict[str, float]:
        scored = score(outcomes, self.dataset.taxa)
        return {name: scored[name] for name in ("map50", "map50_95")}

    def peer_scores(self, run: Path) -> dict[str, float]:
        """Its validation pads images by default, which helps on some data and harms on other. It gets the better."""
        either = [self.scores(self.peer_outcomes(run, padded)) for padded in (False, True)]
        return max(either, key=lambda scores: scores["map50_95"])

    def scans(self, files: int) -> Path:
        """The validation images, repeated."""
        folder = self.work / f"scans-{files}"
        folder.mkdir(exist_ok=True)
        for number, field in zip(range(files), itertools.cycle(self.dataset.splits["val"])):
            shutil.copyfile(field.path, folder / f"{number:05}{field.path.suffix}")
        return folder


def train(race: Race, options: argparse.Namespace) -> None:
    """Each of our seeds gets ever longer runs, each from scratch, until one is as good as the peer's mean."""
    rows = []
    for seed in range(options.peer_seeds):
        run, times = race.peer_run(options.peer_minutes, seed)
        rows.append({"side": "peer", "seed": seed} | times | race.peer_scores(run))
    peer, ratios = pd.DataFrame(rows)[["seconds", "map50_95"]].mean(), []
    for seed in range(options.seeds):
        for minutes in options.minutes:
            run, times = race.our_run(minutes, seed, options.override)
            rows.append({"side": "ours", "seed": seed} | times | race.scores(read_outcomes(outcomes_file(run, "val"))))
            if rows[-1]["map50_95"] >= peer["map50_95"]:
                ratios.append(peer["seconds"] / times["seconds"])
                break
    print(pd.DataFrame(rows).round(3).to_string(index=False))
    reached = f"{len(ratios)} of {options.seeds} seeds reached the peer's mAP50-95"
    print(reached + (f", {spread(ratios)} times sooner." if ratios else "."))


def count(race: Race, options: argparse.Namespace) -> None:
    """The peer's exports are made first, as our training has made its own. The commands then take turns."""
    ours, _ = race.our_run(options.minutes[-1], 0, options.override)
    peer, _ = race.peer_run(options.peer_minutes, 0)
    once(peer / "exported", partial(race.peer, "export", race.peer_data, peer))
    out = race.work / "counted"

    def our_count(scans: Path) -> Times:
        shutil.rmtree(out, ignore_errors=True)
        return race.ours("count", ours, scans, "--out", out, "--no-pictures")

    our_count(race.scans(min(options.files)))
    chosen = read_json(out / "count.json")["settings"]["runtime"]
    scored = ours / f"val-{chosen}"
    once(scored, partial(race.ours, "eval", ours, race.root, "--split", "val", "--runtime", chosen, "--out", scored))
    commands = {f"ours, {chosen}": our_count}
    our_map = race.scores(read_outcomes(outcomes_file(scored, "val")))["map50_95"]
    peer_map = race.scores(race.peer_outcomes(peer, False, "openvino-int8"))["map50_95"]
    print(f"mAP50-95: ours {our_map:.3f}, {'not ' * (our_map < peer_map)}as good as the peer's {peer_map:.3f} in INT8")
    for runtime in options.peer_runtimes:
        commands[f"peer, {runtime}"] = lambda scans, name=runtime: race.peer("count", peer, name, scans, out / "peer")
    race.peer("count", peer, "openvino-int8", race.scans(1), out / "peer")  # warms up, as our first count did
    for files in options.files:
        scans = race.scans(files)
        turns = [{name: command(scans)["seconds"] for name, command in commands.items()} for _ in range(options.turns)]
        rates = files / pd.DataFrame(turns)
        print(f"{files} files, per second:", "; ".join(f"{name} {spread(rates[name])}" for name in rates))
        print("  against the peer's fastest:", spread(rates.iloc[:, 0] / rates[rates.iloc[:, 1:].mean().idxmax()]))


def throughput(race: Race, options: argparse.Namespace) -> None:
    """Training images a second with loading and augmentation, over the last half of a short run."""
    run, batch, steps = race.work / "throughput", options.batch, options.steps
    for side in options.sides:
        shutil.rmtree(run, ignore_errors=True)
        scale = side / max(race.dataset.fields[0].width, race.dataset.fields[0].height)
        schedule = {"window": side, "batch_size": batch, "max_steps": steps, "validations": 1}
        settings = [
            f"data.root={race.root}",
            f"data.scale={scale}",
            *(f"schedule.{k}={v}" for k, v in schedule.items()),
        ]
        race.ours("train", "model=yolo11n", *settings, "logger=none", *options.override, f"run_dir={run / 'ours'}")
        late = pd.read_csv(run / "ours" / "history.csv").query("progress >= 0.5")
        ours = batch * np.ptp(late["step"]) / np.ptp(late["minutes"]) / 60
        race.peer("throughput", race.peer_data, run / "peer", side, batch, steps)
        peer = read_json(run / "peer" / "rate.json")
        print(f"{batch} × {side} px, images a second: ours {ours:.0f}, peer {peer:.0f}, {ours / peer:.1f} times")


def spread(values: list[float] | pd.Series) -> str:
    return f"{np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("race", choices=["train", "count", "throughput"])
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path, nargs="+", help="labelled data with train and val splits")
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 2, 3.75], help="our budgets, shortest first")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--override", action="append", default=[], help="for our training, as trainer.precision=32-true"
    )
    parser.add_argument("--peer-minutes", type=float, default=15)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("--peer-runtimes", nargs="+", choices=PEER_RUNTIMES, default=PEER_RUNTIMES)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 2000])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--sides", type=int, nargs="+", default=[320, 640], help="of the images, for throughput")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=240)
    options = parser.parse_args()
    for root in options.data:
        print(f"\n{root.name}")
        (options.work / root.name).mkdir(parents=True, exist_ok=True)
        race = Race(root.resolve(), (options.work / root.name).resolve(), options.peer_python.absolute())
        {"train": train, "count": count, "throughput": throughput}[options.race](race, options)
