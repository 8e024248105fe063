"""CUDA graphs for training. On small windows Python takes longer to launch the kernels than a GPU to run them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Replay:
    """A network's forward and backward pass, recorded once for images of one shape."""

    def __init__(self, network: nn.Module, images: Tensor) -> None:
        self.network = network
        buffers = [(buffer, buffer.clone()) for buffer in network.buffers()]
        network.zero_grad()
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False):
            torch.cuda.make_graphed_callables(network, (images.clone(),), num_warmup_iters=1, allow_unused_input=True)
        self.forward = vars(network).pop("forward")
        for buffer, before in buffers:  # the trial pass has moved the batch statistics
            buffer.copy_(before)

    @contextmanager
    def in_place_of_forward(self) -> Iterator[None]:
        """Only for a step, as copies of the network would share the recording."""
        vars(self.network)["forward"] = self.forward
        try:
            yield
        finally:
            del self.network.forward
