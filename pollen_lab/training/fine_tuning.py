"""Starts a detector from a saved one whose taxa may differ."""

import logging
from collections.abc import Sequence

from pollen_lab.core.taxa import taxon_key
from pollen_lab.inference.saved import Model
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Detector

log = logging.getLogger(__name__)


def adapted(parent: Model, taxa: Sequence[str]) -> Detector:
    """The parent's weights, with each known taxon's output in its new place and fresh outputs for new taxa."""
    config, old = parent.card.model, parent.detector.state_dict()
    detector = build_detector(config, len(taxa), pretrained=False)
    old_keys = [taxon_key(taxon) for taxon in parent.card.taxa]
    kept = {row: old_keys.index(taxon_key(taxon)) for row, taxon in enumerate(taxa) if taxon_key(taxon) in old_keys}
    # The tensors with a row per taxon are those that follow the number of taxa.
    probe_taxa = 2 if len(taxa) == 1 else 1
    probe = build_detector(config, probe_taxa, pretrained=False).state_dict()
    for name, tensor in detector.state_dict().items():
        per_taxon = tensor.shape[:1] == (len(taxa),) and probe[name].shape[:1] == (probe_taxa,)
        if per_taxon and tensor.shape[1:] == old[name].shape[1:]:
            tensor[list(kept)] = old[name][list(kept.values())]
        elif tensor.shape == old[name].shape:
            tensor.copy_(old[name])
    log.info("Fine-tuning: %d of the %d taxa are known to the parent model.", len(kept), len(taxa))
    return detector
