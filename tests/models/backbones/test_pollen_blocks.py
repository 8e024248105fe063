"""Each of the paper's equations against a direct computation, in values and gradients."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

from pollen_lab.models.backbones.adjustment import Adjustment
from pollen_lab.models.backbones.attention import AveragePooling, DualPathExcitation, DualPooling, SqueezeExcitation
from pollen_lab.models.backbones.depthwise import convolve_each, deformed_kernels

CHANNELS = 32


@pytest.fixture(params=[(7, 9, torch.contiguous_format), (2, 1, torch.channels_last), (5, 4, torch.channels_last)])
def x(request):
    height, width, layout = request.param
    torch.manual_seed(0)
    return torch.randn(2, CHANNELS, height, width).contiguous(memory_format=layout).requires_grad_()


def randomised(block):
    for parameter in block.parameters():
        nn.init.normal_(parameter, std=0.5)
    return block


def assert_same(ours, direct, inputs):
    torch.testing.assert_close(ours, direct, rtol=1e-4, atol=1e-4)
    upstream = torch.randn_like(ours)
    gradients = [torch.autograd.grad(result, inputs, upstream) for result in (ours, direct)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


def depthwise(x, taps, dilation=1):
    return F.conv2d(x, taps.view(-1, 1, 3, 3), padding=dilation, dilation=dilation, groups=len(taps))


def deformable(x, taps, offsets):
    everywhere = offsets.reshape(-1, 18, 1, 1).expand(-1, -1, *x.shape[2:])
    return deform_conv2d(x, everywhere, taps.view(-1, 1, 3, 3), padding=1)


@pytest.mark.parametrize("band_bytes", [2**20, 2**9])
def test_dual_pooling_is_eq_2_to_5(x, monkeypatch, band_bytes):
    monkeypatch.setattr("pollen_lab.models.backbones.attention.BAND_BYTES", band_bytes)
    block, cells = randomised(DualPooling()), x.flatten(2)
    weights = cells.exp() / cells.exp().sum(2, keepdim=True)
    alpha = block.alpha_logit.sigmoid()
    assert_same(block(x), alpha * (weights * cells).sum(2) + (1 - alpha) * cells.amax(2), [x, block.alpha_logit])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_dual_pooling_is_stable_in_half_precision(dtype):
    x = torch.full((1, 2, 300, 300), 500.0, dtype=dtype)
    x[0, 1, 0, 0] = 8192
    pooled = DualPooling()(x.requires_grad_())
    assert pooled.tolist() == [[500, 8192]]
    pooled.sum().backward()
    assert x.grad.float().sum((2, 3))[0].tolist() == pytest.approx([1, 1], rel=0.02)


def test_dual_path_excitation_is_eq_6_to_10(x):
    block = randomised(DualPathExcitation(CHANNELS, AveragePooling()))
    first, _, second, _ = block.gate
    assert first.out_features == CHANNELS // 16
    gate = (second(F.leaky_relu(first(x.mean((2, 3))), 0.2)) / 6 + 0.5).clamp(0, 1)
    recalibrated = gate[..., None, None] * x
    spatial = (depthwise(recalibrated, block.spatial_taps).mean(1, keepdim=True) + block.spatial_bias).sigmoid()
    assert_same(block(x), recalibrated + spatial, [x, *block.parameters()])
    with torch.no_grad():
        torch.testing.assert_close(block(x.clone()), recalibrated + spatial, rtol=1e-4, atol=1e-4)


def test_squeeze_excitation_is_senets(x):
    block = randomised(SqueezeExcitation(CHANNELS, AveragePooling()))
    first, _, second, _ = block.gate
    assert_same(block(x), x * second(first(x.mean((2, 3))).relu()).sigmoid()[..., None, None], [x])


@pytest.mark.parametrize("reach", [0, 1, 3], ids=["zero offsets", "near", "far"])
def test_deformable_convolution_is_torchvisions(x, reach):
    taps = torch.randn(CHANNELS, 9, requires_grad=True)
    offsets = (reach * (2 * torch.rand(2, 9, 2) - 1)).requires_grad_()
    ours = convolve_each(x, deformed_kernels(taps, offsets, max(reach, 1)))
    assert_same(ours, deformable(x, taps, offsets), [x, taps, offsets])


def test_adjustment_is_eq_11_to_15(x):
    block = randomised(Adjustment(CHANNELS))
    branches = torch.stack([depthwise(x, taps, d) for d, taps in enumerate(block.branch_taps, 1)], 1)
    logits = torch.einsum("okc,bkc->boc", block.scale_weight, branches.mean((3, 4))) + block.scale_bias
    fused = (logits.softmax(1)[..., None, None] * branches).sum(1)
    calibrated = deformable(fused, block.deformable_taps, block.offsets(fused.mean((2, 3))))
    assert_same(block(x), calibrated + x, [x, *block.parameters()])


def test_adjustment_starts_as_the_identity(x):
    assert torch.equal(Adjustment(CHANNELS)(x), x)


@torch.no_grad()
def test_exported_blocks_take_other_batches_and_sizes():
    blocks = randomised(nn.Sequential(DualPathExcitation(CHANNELS, DualPooling()), Adjustment(CHANNELS)))
    free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    exported = torch.export.export(blocks, (torch.randn(2, CHANNELS, 8, 9),), dynamic_shapes=[free]).module()
    x = torch.randn(3, CHANNELS, 12, 10)
    torch.testing.assert_close(exported(x), blocks(x), rtol=1e-4, atol=1e-4)
