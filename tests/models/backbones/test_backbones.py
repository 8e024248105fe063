import pytest
import torch

from pollen_lab.core.errors import UserError
from pollen_lab.models.backbones import PollenResNet, TimmBackbone
from pollen_lab.models.detector import Target
from pollen_lab.models.yolo11 import Yolo11

TARGETS = [Target(torch.tensor([[8.0, 8, 40, 44], [2, 2, 62, 62]]), torch.tensor([0, 1]))] * 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_gradients_reach_every_part_of_the_resnet_within_a_few_steps():
    backbone = PollenResNet(18, "dual", "dpeb", True).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(backbone.parameters(), 1e-3, fused=True)
    for _ in range(4):
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            maps = backbone(torch.rand(2, 3, 64, 64))
        assert all(x.dtype == torch.bfloat16 and x.is_contiguous(memory_format=torch.channels_last) for x in maps)
        maps[-1].float().square().mean().backward()
        optimiser.step()
    assert [name for name, p in backbone.named_parameters() if not 0 < p.grad.abs().sum() < torch.inf] == []


@torch.no_grad()
def test_untrained_resnet_152_keeps_its_maps_small_in_eval_mode():
    maps = PollenResNet(152, "dual", "dpeb", True).eval()(torch.rand(1, 3, 64, 64))
    assert all(0.01 < x.mean() < 1 for x in maps)


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "convnext_atto", "swin_tiny_patch4_window7_224"])
def test_timm_backbone_trains_all_its_parameters_and_predicts_at_another_size(name):
    detector = Yolo11(2, TimmBackbone(name), "n")
    sum(detector.loss(torch.rand(2, 3, 64, 64), TARGETS).values()).backward()
    assert [name for name, p in detector.named_parameters() if p.grad is None] == []
    assert detector.eval().predict(torch.rand(1, 3, 32, 96)).scores.shape == (1, 48 + 12 + 3, 2)


def test_timm_backbone_scales_images_as_its_weights_expect():
    with torch.device("meta"):
        assert TimmBackbone("resnet18").strides == [8, 16, 32]
    white = torch.ones(1, 3, 1, 1)
    assert TimmBackbone("tf_mobilenetv3_small_minimal_100").normalise(white).flatten().tolist() == [1, 1, 1]


def test_a_model_of_fixed_input_size_is_refused():
    with pytest.raises(UserError, match="any size"):
        TimmBackbone("vit_tiny_patch16_224")
