"""What Pollen-YOLO's attention and adjustment add to the plain ResNet-152 model's time. The two take turns.

python scripts/benchmark_blocks.py [--turns N] [--profile]
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.inference.torch_network import TorchNetwork, as_input, best_device
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Target
from pollen_lab.training.hardware import AUTOCAST_TYPES, choose_precision

TAXA, SIDE, BATCH, WINDOW = 23, 640, 16, 128
DEVICE = best_device()


def pixels(batch: int, side: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (batch, side, side, 3), np.uint8)


def jobs(model: str) -> dict[str, Callable[[], object]]:
    settings = run_settings(compose([f"model={model}"]))
    detector = build_detector(settings.model, TAXA).to(DEVICE, memory_format=torch.channels_last)
    network, precision = TorchNetwork(detector, DEVICE), choose_precision(settings.trainer, DEVICE)
    optimizer = torch.optim.AdamW(detector.parameters(), fused=True)
    images = as_input(torch.from_numpy(pixels(BATCH, WINDOW)).to(DEVICE))
    targets = [Target(torch.tensor([[40.0, 40, 80, 80]], device=DEVICE), torch.tensor([0], device=DEVICE))] * BATCH

    def step() -> float:
        with torch.autocast(DEVICE.type, AUTOCAST_TYPES.get(precision), enabled=precision in AUTOCAST_TYPES):
            loss = sum(detector.loss(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    timed = {f"predict 1 × {SIDE} px": lambda: network(pixels(1, SIDE)), f"train {BATCH} × {WINDOW} px": step}
    if DEVICE.type == "cuda":
        batch = pixels(32, SIDE)
        timed[f"predict 32 × {SIDE} px"] = lambda: network(batch)
    return timed


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--profile", action="store_true", help="also list the operations that add most")
    options = parser.parse_args()
    plain, full = jobs("pollen_yolo_plain"), jobs("pollen_yolo")
    for name in plain:
        turns = [(seconds(plain[name]), seconds(full[name])) for _ in range(options.turns + 1)][1:]
        without, with_blocks = map(statistics.median, zip(*turns, strict=True))
        print(
            f"{name}: {without * 1e3:.0f} ms plain, {with_blocks * 1e3:.0f} ms in all, {with_blocks / without - 1:+.0%}"
        )
        if options.profile:
            added: dict[str, float] = {}
            for sign, job in ((-1, plain[name]), (1, full[name])):
                with torch.profiler.profile() as profile:
                    job()
                for event in profile.key_averages():
                    added[event.key] = added.get(event.key, 0) + sign * event.self_cpu_time_total / 1e3
            print(
                *(f"  {key} {ms:+.0f} ms" for key, ms in sorted(added.items(), key=lambda item: -item[1])[:12]),
                sep="\n",
            )
