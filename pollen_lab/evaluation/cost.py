"""What a detector costs: parameters, arithmetic and time, for one 640 px image."""

import statistics
import time

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.detector import Detector

SIDE = 640
TIMING_SECONDS = 2.0
FEWEST_TIMINGS = 3


def measure_cost(detector: Detector, device: torch.device | None = None) -> dict[str, float | str]:
    """A multiply-add is two FLOPs. Latency is the median for one image as we predict, without suppression."""
    network = TorchNetwork(detector, device)
    image = np.random.default_rng(0).integers(0, 256, (1, SIDE, SIDE, 3), np.uint8)
    with FlopCounterMode(display=False) as counter:
        network(image)
    seconds: list[float] = []
    while len(seconds) < FEWEST_TIMINGS or sum(seconds) < TIMING_SECONDS:
        start = time.perf_counter()
        network(image)
        seconds.append(time.perf_counter() - start)
    on_cuda = network.device.type == "cuda"
    return {
        "parameters": sum(weight.numel() for weight in detector.parameters()),
        "gflops": counter.get_total_flops() / 1e9,
        "latency_ms": 1000 * statistics.median(seconds),
        "timed_on": torch.cuda.get_device_name() if on_cuda else f"{network.device}, {torch.get_num_threads()} threads",
    }
