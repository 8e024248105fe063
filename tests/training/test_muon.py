import copy

import torch
from torch import nn

from pollen_lab.training.muon import Muon, orthogonal


def test_singular_values_come_near_one_and_directions_stay():
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(2, 16, 72), full_matrices=False)
    values = left.mT @ orthogonal(left * torch.logspace(-3, -5, 16) @ right) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    assert diagonal.min() > 0.6 and diagonal.max() < 1.25
    assert (values - diagonal.diag_embed()).abs().max() < 0.01
    assert not orthogonal(torch.zeros(1, 4, 9)).any()


def test_it_learns_and_goes_on_exactly_from_its_saved_state():
    torch.manual_seed(0)
    images, network = torch.randn(8, 3, 8, 8), nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 3, 1))

    def train(network, state=None):
        optimizer = Muon(network.parameters(), lr=0.03, fused=True)
        if state:
            optimizer.load_state_dict(copy.deepcopy(state))
        for _ in range(40):
            optimizer.zero_grad()
            (loss := (network(images) - images).square().mean()).backward()
            optimizer.step()
        return loss.item(), optimizer.state_dict()

    loss, state = train(network)
    assert loss < 0.05
    assert "momentum" in state["state"][0] and "exp_avg" in state["state"][2]
    assert train(copy.deepcopy(network), state)[0] == train(network, state)[0] != train(copy.deepcopy(network))[0]
