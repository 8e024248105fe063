"""Checks of grain sizing, for docs/figures.md.

python scripts/benchmark_sizes.py folds runs/fold0 runs/fold1 ...
python scripts/benchmark_sizes.py shapes runs/outline
python scripts/benchmark_sizes.py turning runs/outline CROPS
python scripts/benchmark_sizes.py speed runs/selector runs/outline CROPS --grains 1000
python scripts/benchmark_sizes.py networks runs/selector runs/outline
"""

import itertools
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer
from PIL import Image

from pollen_lab.datasets.contours import coverage, largest_outline
from pollen_lab.datasets.synthetic import TAXA, draw_field
from pollen_lab.imaging.reading import find_images, read_image
from pollen_lab.inference.card import CLASSIFIER_FILE, OUTLINE_FILE, find_card, read_outline_card, read_selector_card
from pollen_lab.inference.views import open_view_network
from pollen_lab.morphometry.geometry import measures
from pollen_lab.morphometry.outlining import views_per_grain
from pollen_lab.morphometry.run import measure
from pollen_lab.morphometry.selecting import TURNS

SIZES = ["area_um2", "mean_width_um"]
UM_PER_PX = 0.23

app = typer.Typer(add_completion=False, help=__doc__)


def measured(outline: Path, crops: Sequence[np.ndarray]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "crops")).mkdir()
        for number, crop in enumerate(crops):
            Image.fromarray(crop).save(folder / f"{number}.png", compress_level=0)
        return measure(folder, Path(name, "out"), outline=outline, um_per_px=UM_PER_PX, pictures=False).sizes()


def print_errors(title: str, found: pd.DataFrame, outlines: Sequence[np.ndarray]) -> None:
    errors = found[SIZES] / pd.DataFrame(measures(outline, UM_PER_PX) for outline in outlines)[SIZES] - 1
    print(f"{title}: {errors.count().min()} of {len(errors)} outlined")
    for name, error in errors.items():
        print(f"  {name}: median {error.abs().median():.2%}, worst {error.abs().max():.2%}, bias {error.mean():+.2%}")


@app.command()
def folds(runs: list[Path]) -> None:
    """A selector's scores, pooled over the folds of a cross-validation."""
    from pollen_lab.morphometry.scoring import SCORED_FILE, selector_scores

    scores = selector_scores(pd.concat([pd.read_csv(run / SCORED_FILE) for run in runs], ignore_index=True))
    rows = pd.DataFrame({"all": scores} | scores["per_site"]).T
    print(rows[["grains", "accuracy", "balanced_accuracy"]].to_string())


@app.command()
def shapes(outline: Path, count: int = 20) -> None:
    """Errors on exact shapes, traced directly and by the model, and on the grains of synthetic slides."""
    rng = np.random.default_rng(0)
    for name, (corners, slimness) in {"discs": (720, 1), "ellipses": (720, 0.65), "triangles": (3, 1)}.items():
        unit = np.exp(2j * np.pi * np.arange(corners) / corners)
        turns = rng.uniform(45, 80, (count, 1)) * np.exp(2j * np.pi * rng.random((count, 1)))
        places = (unit.real + 1j * slimness * unit.imag) * turns + rng.uniform(95, 105, (count, 1)) * (1 + 1j)
        outlines = list(np.stack([places.real, places.imag], -1))
        covers = [coverage(points, 200) for points in outlines]
        traced = pd.DataFrame(measures(largest_outline(cover - 0.5), UM_PER_PX) for cover in covers)
        print_errors(f"{name}, traced", traced, outlines)
        crops = [np.rint(200 - cover[..., None] * (40, 70, 150)).astype(np.uint8) for cover in covers]
        print_errors(f"{name}, by the model", measured(outline, crops), outlines)
    for name, taxa in {"birch": ["Betulaceae"] * 5 * count, "all taxa": TAXA * math.ceil(count / 5)}.items():
        crops, outlines = [], []
        for taxon in taxa:
            side = 600 if taxon in ("Picea", "Pinus", "Caprifoliaceae") else 320
            field = draw_field(rng, [taxon], side, side, UM_PER_PX)
            corner = (field.grains.boxes[0, :2] - 40).clip(0).astype(int)
            right, bottom = (field.grains.boxes[0, 2:] + 40).astype(int)
            crops.append(field.planes[0, corner[1] : bottom, corner[0] : right])
            outlines.append(field.outlines[0] - corner)
        print_errors(f"synthetic slides, {name}", measured(outline, crops), outlines)


@app.command()
def turning(outline: Path, crops: Path, every: int = 1, seed: int = 0) -> None:
    """How much a crop's mean width changes when it is turned by a right angle, and by a random one."""
    images, rng = list(map(read_image, find_images(crops)[::every])), np.random.default_rng(seed)
    upright = measured(outline, images)

    def at_random(image: np.ndarray) -> np.ndarray:
        glass = tuple(np.median(image[[0, -1]], axis=(0, 1)).astype(int).tolist())
        return np.asarray(Image.fromarray(image).rotate(rng.uniform(0, 360), Image.BICUBIC, True, fillcolor=glass))

    for name, turn in {"90°": np.rot90, "a random angle": at_random}.items():
        turned = measured(outline, list(map(turn, images)))
        change = (turned["mean_width_um"] / upright["mean_width_um"] - 1).abs()[
            turned["suitable"] & upright["suitable"]
        ]
        print(
            f"{name}: {len(change)} of {len(images)} measured both times; median {change.median():.2%}, "
            f"99th percentile {change.quantile(0.99):.2%}, worst {change.max():.2%}; {(change > 0.01).sum()} over 1%"
        )


@app.command()
def speed(selector: Path, outline: Path, crops: Path, grains: int = 1000, repeats: int = 2) -> None:
    """The whole command, with start-up and contact sheets. The first repeat may include converting the models."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "crops")).mkdir()
        for number, crop in zip(range(grains), itertools.cycle(find_images(crops))):
            shutil.copyfile(crop, folder / f"{number}{crop.suffix}")
        for repeat in range(repeats):
            options = [f"--selector={selector}", f"--outline={outline}", f"--um-per-px={UM_PER_PX}"]
            start = time.perf_counter()
            command = [sys.executable, "-m", "pollen_lab", "measure", folder, *options, f"--out={name}/{repeat}"]
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            print(f"{grains} grains in {seconds:.1f} s: {grains / seconds:.1f} a second")


@app.command()
def networks(selector: Path, outline: Path, seconds: float = 4) -> None:
    """The networks alone, on all the views of a grain. This takes no trained weights, and any run will do."""
    card, workers = read_outline_card(outline), cv2.getNumberOfCPUs()
    parts = {
        find_card(selector, CLASSIFIER_FILE): (read_selector_card(selector).viewing.side, TURNS),
        find_card(outline, OUTLINE_FILE): (card.side, views_per_grain(card.turns)),
    }
    for card_file, (side, count) in parts.items():
        network, views = open_view_network(card_file, side, "auto", workers), np.zeros((count, side, side, 3), np.uint8)
        start, grains = time.perf_counter(), 0
        with ThreadPoolExecutor(workers) as pool:
            while time.perf_counter() - start < seconds:
                grains += len(list(pool.map(network, [views] * workers)))
        print(
            f"{card_file}: {grains / (time.perf_counter() - start):.1f} grains a second, in {count} views of {side} px"
        )


if __name__ == "__main__":
    app()
