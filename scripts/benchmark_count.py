"""Measures `pollen-lab count` on synthetic scans. RUN is a model trained on the generated slides.

python scripts/benchmark_count.py frames RUN WORK      overlapping frames against the uncut image
python scripts/benchmark_count.py slide RUN WORK       time and memory for a 40,000 px slide
python scripts/benchmark_count.py stacks RUN WORK      13-plane stacks against tifffile's decoding; also sparse_stacks
python scripts/benchmark_count.py crowded RUN WORK     3,000 px fields with hundreds of touching grains
python scripts/benchmark_count.py correction RUN WORK  raw against corrected counts

The scans are drawn once and kept in WORK.
"""

import argparse
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from pollen_lab.core.detections import Detections, box_iou
from pollen_lab.datasets.synthetic import TAXA, DrawnField, draw_field
from pollen_lab.evaluation.outcomes import match

BOX = ["x1", "y1", "x2", "y2"]


def drawn(folder: Path, draw: Callable[[Path], None]) -> Path:
    if not folder.is_dir():
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        draw(partial)
        partial.rename(folder)
    return folder


def field(seed: int, grains: int, width: int, height: int, um_per_px: float, planes: int = 1) -> DrawnField:
    rng = np.random.default_rng([7001, seed])
    return draw_field(rng, rng.choice(TAXA, grains).tolist(), width, height, um_per_px, planes)


def counted(run: Path, scans: Path, *options: str) -> tuple[dict[str, pd.DataFrame], float, float]:
    """Runs the command. Returns its tables, its seconds from start to exit, and its peak memory in GB."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "pollen_lab", "count", run, scans, "--out", out, *options])
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit("The count failed.")
        return {file.stem: pd.read_csv(file) for file in Path(out).glob("*.csv")}, seconds, usage.ru_maxrss / 1e6


def boxes(rows: pd.DataFrame) -> Detections:
    return Detections.of(rows[BOX], np.zeros(len(rows)))


def frames(run: Path, work: Path) -> None:
    """Three scans of 4 × 4 frames that overlap by 10%, named by stage position in µm."""

    def draw(folder: Path) -> None:
        for seed in range(3):
            picture = field(seed, 250, 3552, 2220, 0.5).planes[0]
            pieces = {f"{seed} uncut/scan": picture}
            for x, y in itertools.product(range(0, 2593, 864), range(0, 1621, 540)):
                pieces[f"{seed} frames/x{x // 2} y{y // 2}"] = picture[y : y + 600, x : x + 960]
                pieces[f"{seed} unplaced/{x}-{y}"] = picture[y : y + 600, x : x + 960]
            for name, piece in pieces.items():
                (folder / name).parent.mkdir(exist_ok=True)
                Image.fromarray(piece).save(folder / f"{name}.png", compress_level=1)

    tables, *_ = counted(run, drawn(work / "frames", draw), "--no-pictures")
    print("Each scan holds 250 grains.", tables["grains"].groupby("sample").size(), sep="\n")


def slide(run: Path, work: Path, side: int = 40_000, patch: int = 2560, tile: int = 512) -> None:
    """A tiled pyramidal TIFF at 0.23 µm/px that repeats one drawn patch of 30 grains."""

    def draw(folder: Path) -> None:
        picture = field(10, 30, patch, patch, 0.23).planes[0]
        with tifffile.TiffWriter(folder / "slide.tif", bigtiff=True) as writer:
            for shrink in (1, 4, 16):
                level = np.tile(picture[::shrink, ::shrink], (shrink, shrink, 1))
                starts = range(0, patch, tile)
                encoded = [
                    [imagecodecs.jpeg8_encode(level[y : y + tile, x : x + tile], 85) for x in starts] for y in starts
                ]
                across = [index % len(starts) for index in range(math.ceil(side / shrink / tile))]
                writer.write(
                    (bytes(encoded[row][column]) for row, column in itertools.product(across, across)),
                    shape=(side // shrink, side // shrink, 3),
                    dtype=np.uint8,
                    tile=(tile, tile),
                    compression="jpeg",
                    subfiletype=int(shrink > 1),
                    resolution=(1e4 / 0.23 / shrink,) * 2,
                    resolutionunit="CENTIMETER",
                )

    tables, seconds, gigabytes = counted(run, drawn(work / "slide", draw))
    print(
        f"{len(tables['grains'])} grains of about {30 * (side / patch) ** 2:.0f}; {seconds:.0f} s; {gigabytes:.2f} GB"
    )


def stacks(
    run: Path, work: Path, distinct: int = 10, copies: int = 15, um_per_px: float = 0.32, per_stack: int = 20
) -> None:
    """13 × 1920 × 1200, JPEG-compressed. At this resolution the median grain is 100 px wide."""

    def draw(folder: Path) -> None:
        truth = []
        for seed in range(distinct):
            stack = field(20 + seed, per_stack, 1920, 1200, um_per_px, 13)
            tifffile.imwrite(folder / f"0-{seed}.tif", stack.planes, photometric="rgb", compression="jpeg")
            truth.append(pd.DataFrame(stack.grains.boxes, columns=BOX).assign(image=f"0-{seed}.tif"))
            for copy in range(1, copies):
                shutil.copy(folder / f"0-{seed}.tif", folder / f"{copy}-{seed}.tif")
        pd.concat(truth).to_csv(folder / "truth.csv")

    def recall(grains: pd.DataFrame) -> str:
        truth = pd.read_csv(scans / "truth.csv")
        hits = [
            match(boxes(grains[grains["image"] == image]), boxes(rows)) >= 0 for image, rows in truth.groupby("image")
        ]
        return f"{np.concatenate(hits).sum()} of {len(truth)} grains found"

    scans, options = drawn(work / f"stacks-{per_stack}", draw), ("--um-per-px", str(um_per_px))
    with tempfile.TemporaryDirectory() as few:
        for file in scans.glob("0-*.tif"):
            shutil.copy(file, few)
        print(
            "PyTorch:", recall(counted(run, Path(few), *options, "--no-pictures", "--runtime", "pytorch")[0]["grains"])
        )
        counted(run, Path(few), *options, "--no-pictures")  # converts the model, which is done once
    started = time.perf_counter()
    for file in scans.glob("*.tif"):
        tifffile.imread(file, maxworkers=len(os.sched_getaffinity(0)))
    decoding = time.perf_counter() - started
    print(f"tifffile decodes {distinct * copies} stacks in {decoding:.1f} s")
    for pictures in ("--no-pictures", "--pictures"):
        tables, seconds, _ = counted(run, scans, *options, pictures)
        print(f"count {pictures}: {seconds:.1f} s, {seconds / decoding:.2f} times that; {recall(tables['grains'])}")


def sparse_stacks(run: Path, work: Path) -> None:
    stacks(run, work, per_stack=2)


def crowded(run: Path, work: Path, grains: int = 900) -> None:
    def draw(folder: Path) -> None:
        scan = field(30, grains, 3000, 3000, 0.5)
        Image.fromarray(scan.planes[0]).save(folder / "field.jpg", quality=92, subsampling=0)
        truth = pd.DataFrame(scan.grains.boxes, columns=BOX).assign(taxon=np.array(TAXA)[scan.grains.labels])
        truth.to_csv(folder / "truth.csv")

    scans = drawn(work / "crowded", draw)
    tables, seconds, _ = counted(run, scans, "--no-pictures")
    found, truth = tables["grains"], pd.read_csv(scans / "truth.csv")
    matches = match(boxes(found), boxes(truth))
    named = (found["taxon"] == truth["taxon"].to_numpy()[matches])[matches >= 0]
    touching = np.flatnonzero((box_iou(boxes(truth).boxes, boxes(truth).boxes) > 0).sum(1) > 1)
    print(f"{len(found)} counted of {grains} in {seconds:.1f} s: {len(named)} are grains, {named.sum()} named right.")
    print(f"Of {len(touching)} whose boxes touch another's, {np.isin(touching, matches).sum()} are found.")


def correction(run: Path, work: Path, samples: int = 12, fields: int = 10, grains: int = 30) -> None:
    """Samples that the model has not seen, each with its own mix of taxa."""

    def draw(folder: Path) -> None:
        truth = []
        for sample in range(samples):
            rng = np.random.default_rng([7002, sample])
            dealt = rng.choice(TAXA, (fields, grains), p=rng.dirichlet(np.full(len(TAXA), 0.5)))
            truth += [(sample, taxon, (dealt == taxon).sum()) for taxon in TAXA]
            (folder / str(sample)).mkdir()
            for number, taxa in enumerate(dealt):
                picture = draw_field(rng, taxa.tolist(), 1100, 1100, 0.5).planes[0]
                Image.fromarray(picture).save(folder / str(sample) / f"{number}.jpg", quality=92, subsampling=0)
        pd.DataFrame(truth, columns=["sample", "taxon", "true"]).to_csv(folder / "truth.csv", index=False)

    scans = drawn(work / "correction", draw)
    table = counted(run, scans, "--no-pictures")[0]["intervals"].merge(pd.read_csv(scans / "truth.csv"))
    errors = table[["counted", "corrected"]].sub(table["true"], axis=0).abs().groupby(table["sample"]).sum()
    inside = table["true"].between(table["lo95"], table["hi95"])
    print(f"Summed absolute error per sample of {fields * grains} grains: {errors.mean().round(1).to_dict()}")
    print(f"Correction helps in {(errors['corrected'] < errors['counted']).sum()} of {samples} samples.")
    common = inside[table["true"] >= 10]
    print(f"Intervals hold the truth for {inside.mean():.0%}; for taxa of 10 grains or more, {common.mean():.0%}.")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (frames, slide, stacks, sparse_stacks, crowded, correction)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("run", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    checks[arguments.check](arguments.run, arguments.work)
