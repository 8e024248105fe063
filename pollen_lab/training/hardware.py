"""Choices that follow from the machine: device, precision, loader processes and micro-batches."""

import copy
import os
from collections.abc import Callable

import psutil
import torch
from torch import nn

from pollen_lab.core.errors import UserError
from pollen_lab.inference.torch_network import best_device
from pollen_lab.training.settings import Hardware

GB = 2**30
PEAK_OVER_SAVED = 1.6  # peak memory of a pass, over the activations that it saves for backward
AUTOCAST_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def process_rank(hardware: Hardware) -> int:
    """Among the processes of one run, as their launcher states it."""
    return int(os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or 0) if hardware.processes > 1 else 0


def choose_device(hardware: Hardware) -> torch.device:
    best = best_device()
    if hardware.accelerator == "cpu":
        return torch.device("cpu")
    if hardware.accelerator not in ("auto", best.type) and (hardware.accelerator != "gpu" or best.type == "cpu"):
        raise UserError(f"trainer.accelerator is {hardware.accelerator}, but PyTorch finds no such device. Use auto.")
    if best.type == "cuda" and hardware.processes > 1:
        local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
        torch.cuda.set_device(local_rank % torch.cuda.device_count())
    return best


def choose_precision(hardware: Hardware, device: torch.device) -> str:
    if hardware.precision != "auto":
        return hardware.precision
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "32-true"


def choose_workers(wanted: int | None, device: torch.device, devices: int) -> int:
    """On a CPU the cores are better spent on the model."""
    if wanted is not None:
        return wanted
    return 0 if device.type == "cpu" else min(8, max(1, (psutil.cpu_count() or 1) // devices - 1))


def memory_for_a_pass(hardware: Hardware, device: torch.device) -> float:
    """In bytes. It depends on the machine and not on its load, so that a seed gives the same run."""
    if hardware.memory_gb:
        return hardware.memory_gb * GB
    if device.type == "cuda":
        return 0.6 * torch.cuda.get_device_properties(device).total_memory
    return min(psutil.virtual_memory().total / 4, 6 * GB) / hardware.devices


def choose_micro_batch(
    model: nn.Module, loss_of_two: Callable[[nn.Module], object], share: int, memory: float, precision: str
) -> int:
    """The largest divisor of a process's share of the batch that fits, from a trial pass over two samples."""
    trial = copy.deepcopy(model).train()
    sizes: dict[int, int] = {}

    def note_size(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.ndim and tensor.shape[0] <= 2:  # weights and their casts don't grow with the batch
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    device = next(model.parameters()).device.type
    with (
        torch.autocast(device, AUTOCAST_TYPES.get(precision), enabled=precision in AUTOCAST_TYPES),
        torch.autograd.graph.saved_tensors_hooks(note_size, lambda tensor: tensor),
    ):
        loss_of_two(trial)
    fitting = memory / max(1.0, PEAK_OVER_SAVED * sum(sizes.values()) / 2)
    return max(size for size in range(1, share + 1) if share % size == 0 and size <= max(fitting, 1))
