"""Starts a network from a saved one whose taxa may differ."""

import logging
from collections.abc import Callable, Sequence

from torch import nn

from pollen_lab.core.taxa import taxon_key

log = logging.getLogger(__name__)


def adapted(
    parent: nn.Module, parent_taxa: Sequence[str], build: Callable[[int], nn.Module], taxa: Sequence[str]
) -> nn.Module:
    """The parent's weights, with each known taxon's output in its new place and fresh outputs for new taxa."""
    network, old = build(len(taxa)), parent.state_dict()
    old_keys = [taxon_key(taxon) for taxon in parent_taxa]
    kept = {row: old_keys.index(taxon_key(taxon)) for row, taxon in enumerate(taxa) if taxon_key(taxon) in old_keys}
    # The tensors with a row per taxon are those that follow the number of taxa.
    probe_taxa = 2 if len(taxa) == 1 else 1
    probe = build(probe_taxa).state_dict()
    for name, tensor in network.state_dict().items():
        per_taxon = tensor.shape[:1] == (len(taxa),) and probe[name].shape[:1] == (probe_taxa,)
        if per_taxon and tensor.shape[1:] == old[name].shape[1:]:
            tensor[list(kept)] = old[name][list(kept.values())]
        elif tensor.shape == old[name].shape:
            tensor.copy_(old[name])
    log.info("Fine-tuning: %d of the %d taxa are known to the parent model.", len(kept), len(taxa))
    return network
