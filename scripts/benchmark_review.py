"""Times the review server over HTTP, on made-up counts of 1,000 and 100,000 grains.

python scripts/benchmark_review.py

Exits with status 1 if a gallery page takes over twice as long on the large count.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from PIL import Image

from pollen_lab.core.tables import write_table
from pollen_lab.counting.folder import COUNTS_FILE, GRAINS_FILE, IMAGES_FILE, CountFolder, Record, Settings
from pollen_lab.counting.tables import GRAIN_COLUMNS, image_table, tally
from pollen_lab.datasets.synthetic import TAXA, draw_field

SIZES = (1_000, 100_000)
GRAINS_PER_FIELD, GRAINS_PER_SAMPLE, FIELD_PX = 25, 1000, 640
REPEATS = 30


def make_count(folder: Path, grains: int, field: Path) -> None:
    """Random boxes and scores, as from `count --no-pictures`. Every field is a link to one picture."""
    rng, taxa, numbers = np.random.default_rng(0), list(TAXA[:6]), np.arange(grains)
    samples = [f"S{n // GRAINS_PER_SAMPLE}" for n in numbers]
    names = [f"{sample}/{n // GRAINS_PER_FIELD}.jpg" for n, sample in enumerate(samples)]
    corners, named = rng.uniform(0, FIELD_PX - 60, (grains, 2)).round(1), rng.choice(taxa, grains)
    table = pd.DataFrame(np.hstack([corners, corners + 60]).round(1), columns=GRAIN_COLUMNS[2:6])
    table = table.assign(sample=samples, image=names, taxon=named, best_taxon=named, runner_up=np.roll(named, 1))
    table = table.assign(score=rng.uniform(0.4, 1, grains), runner_up_score=rng.uniform(0, 0.3, grains)).round(4)
    table = table.assign(grain=[f"g{n:012x}-0" for n in numbers], grain_score=0.9, plane=0, at_edge=False, crop="")
    same = {"width": FIELD_PX, "height": FIELD_PX, "planes": 1, "um_per_px": 0.5, "grains": GRAINS_PER_FIELD}
    images = image_table(
        {"sample": name.partition("/")[0], "image": name, "files": name, **same} for name in names[::GRAINS_PER_FIELD]
    )
    for name in images["image"]:
        (folder / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "scans" / name).hardlink_to(field)
    write_table(folder / GRAINS_FILE, table[GRAIN_COLUMNS])
    write_table(folder / IMAGES_FILE, images)
    write_table(folder / COUNTS_FILE, tally(table, images, taxa).rename_axis("sample").reset_index())
    settings = Settings(um_per_px=0.5, focus="sharpest", pictures=False, runtime="none")
    model = {"model": "none", "model_digest": "", "taxa": taxa, "synthetic": True}
    CountFolder(folder).write_record(
        Record(**model, scans=folder / "scans", files={}, settings=settings, finished=True)
    )


def median_ms(request: Callable[[int], httpx.Response], repeats: int = REPEATS) -> float:
    seconds = []
    for turn in range(repeats):
        started = time.perf_counter()
        request(turn).raise_for_status()
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def time_requests(client: httpx.Client) -> dict[str, float]:
    client.params = {"key": client.get("overview").json()["key"]}
    first = client.get("gallery").json()["grains"]

    def confirm(grains: list[dict]) -> httpx.Response:
        return client.post("edits", json={"action": "confirm", "grains": {grain["id"]: 0 for grain in grains}})

    def screen(turn: int) -> httpx.Response:
        return confirm(later[40 * turn : 40 * turn + 40])

    later = [grain for lead in (0.5, 0.7) for grain in client.get("gallery", params={"lead": lead}).json()["grains"]]
    return {
        "gallery: first page, ms": median_ms(lambda _: client.get("gallery")),
        "gallery: a page half-way, ms": median_ms(lambda _: client.get("gallery", params={"lead": 0.55})),
        "gallery: a sample's taxon, ms": median_ms(
            lambda _: client.get("gallery", params={"sample": "S0", "taxon": TAXA[0]})
        ),
        "a crop cut from its scan, ms": median_ms(lambda n: client.get("crop", params={"grain": first[n]["id"]})),
        "a field's grains, ms": median_ms(lambda n: client.get(f"fields/{n}")),
        "saving one grain, ms": median_ms(lambda n: confirm([first[n]])),
        "saving 40 grains, ms": median_ms(screen, 6),
    }


def measure(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "pollen_lab", "review", str(folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=f"{address}api/", timeout=60, trust_env=False) as client:
                client.get("overview")
                figures = {"start, s": time.perf_counter() - started} | time_requests(client)
            return figures | {"memory, MB": psutil.Process(server.pid).memory_info().rss / 1e6}
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        field, figures = Path(scratch) / "field.jpg", {}
        Image.fromarray(draw_field(np.random.default_rng(0), TAXA[:6], FIELD_PX, FIELD_PX, 0.5).planes[0]).save(field)
        for grains in SIZES:
            make_count(Path(scratch) / str(grains), grains, field)
            figures[f"{grains:,} grains"] = measure(Path(scratch) / str(grains))
    table = pd.DataFrame(figures)
    table["ratio"] = table.iloc[:, 1] / table.iloc[:, 0]
    print(table.round(2).to_string())
    sys.exit(int(table["ratio"].filter(like="gallery").max() > 2))


if __name__ == "__main__":
    main()
