"""CUDA graphs for prediction. For a few tiles, Python takes longer to launch the kernels than a GPU to run them."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

CALLS_BEFORE_RECORDING = 2  # a recording costs about two calls, and many shapes never come again
MOST_RECORDINGS = 8


class Replays:
    """Calls a function of one CUDA tensor, from a recording once its shape recurs. Results last for one call."""

    def __init__(self, function: Callable[[Tensor], Sequence[Tensor]]) -> None:
        self.function, self.memory = function, torch.cuda.graph_pool_handle()
        self.calls: Counter[torch.Size] = Counter()
        self.recordings: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Sequence[Tensor]]] = {}

    def __call__(self, given: Tensor) -> Sequence[Tensor]:
        if given.shape not in self.recordings:
            self.calls[given.shape] += 1
            if self.calls[given.shape] <= CALLS_BEFORE_RECORDING or len(self.recordings) == MOST_RECORDINGS:
                return self.function(given)
            graph, slot = torch.cuda.CUDAGraph(), given.clone()
            self.function(slot)  # a thread makes its own handles to CUDA's libraries, which it can't while recording
            with torch.cuda.graph(graph, self.memory, capture_error_mode="thread_local"):
                results = self.function(slot)
            self.recordings[given.shape] = graph, slot, results
        graph, slot, results = self.recordings[given.shape]
        slot.copy_(given)
        graph.replay()
        return results
