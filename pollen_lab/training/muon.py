"""Muon (Jordan et al. 2024): a weight matrix moves by its momentum, made orthogonal. Short runs get much further."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
POLYNOMIAL, ROUNDS = (3.4445, -4.7750, 2.0315), 5  # pushes singular values towards 1
ADAM_RMS = 0.2  # updates are scaled to the size of Adam's (Liu et al. 2025), so one learning rate serves both


class Muon(torch.optim.AdamW):
    """Dense convolutions wider than 1×1 take Muon's step, and all other weights AdamW's.

    PyTorch's own Muon takes no convolutions, and computes in bfloat16, which most CPUs emulate slowly.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim == 4 and min(weight.shape[1:]) > 1:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._move(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _move(self, weights: list[Any], lr: float, weight_decay: float) -> None:
        """Uses up the gradients, so that AdamW passes these weights over."""
        ahead = []
        for weight in weights:
            state = self.state[weight]
            if not state:
                state |= {
                    "step": torch.zeros(()),
                    "momentum": torch.zeros_like(weight),
                }  # AdamW loads none without step
            state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            ahead.append(weight.grad.lerp_(state["momentum"], MOMENTUM).permute(0, 2, 3, 1).flatten(1))
            weight.grad = None
        updates = orthogonal(torch.stack(ahead))
        size = lr * ADAM_RMS * max(updates.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates, strict=True):
            channels_last = weight.permute(0, 2, 3, 1)
            channels_last.mul_(1 - lr * weight_decay).sub_(update.view(channels_last.shape), alpha=size)


def orthogonal(matrices: Tensor) -> Tensor:
    """Newton-Schulz rounds on a batch of matrices. They work on the small Gram matrices, in place of the wide ones."""
    a, b, c = POLYNOMIAL
    gram = matrices @ matrices.mT
    squared_norms = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-20
    gram, identity = gram / squared_norms, torch.eye(gram.shape[1], device=gram.device)
    whitening = identity / squared_norms.sqrt()
    for _ in range(ROUNDS):
        factor = torch.baddbmm(a * identity + b * gram, gram, gram, alpha=c)
        whitening, gram = factor @ whitening, factor @ gram @ factor
    return whitening @ matrices
