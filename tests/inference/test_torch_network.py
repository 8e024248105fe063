import numpy as np
import torch

from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.lite import LiteBackbone, PollenLite


def test_a_model_that_overflows_half_precision_loses_no_grains():
    torch.manual_seed(0)
    detector = PollenLite(num_classes=2, backbone=LiteBackbone([8] * 4, [0] * 4), width=8)
    next(detector.backbone.parameters()).data *= 1e7
    network, tiles = TorchNetwork(detector, torch.device("cpu")), np.full((1, 64, 64, 3), 200, np.uint8)
    in_full = network(tiles)
    network.half = True
    for found, expected in zip(network(tiles), in_full, strict=True):
        assert np.isfinite(expected).all() and np.array_equal(found, expected)
