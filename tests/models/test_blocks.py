import pytest
import torch
from torch import nn
from torchvision.ops import box_iou, complete_box_iou

from pollen_lab.models.backbones import PollenResNet
from pollen_lab.models.blocks import fuse, join
from pollen_lab.models.boxes import complete_iou, iou
from pollen_lab.models.yolo11 import Yolo11


@pytest.mark.parametrize(("ours", "reference"), [(iou, box_iou), (complete_iou, complete_box_iou)])
def test_overlap_agrees_with_torchvision(ours, reference):
    corners = torch.rand(30, 2, generator=torch.Generator().manual_seed(0)) * 50
    boxes = torch.cat([corners, corners + corners.flip(0) + 1], 1)
    torch.testing.assert_close(ours(boxes[:10, None], boxes[10:]), reference(boxes[:10], boxes[10:]))


def test_complete_iou_of_a_point_has_a_finite_gradient():
    point = torch.ones(4, requires_grad=True)
    complete_iou(point, torch.tensor([0.0, 0, 2, 3])).backward()
    assert point.grad.isfinite().all()


def test_join_has_the_gradient_of_cat():
    maps = [torch.rand(2, width, 2, 2, dtype=torch.float64, requires_grad=True) for width in (1, 3)]
    assert torch.equal(join(maps), torch.cat(maps, 1))
    assert torch.autograd.gradcheck(lambda *parts: join(parts), maps)


@torch.no_grad()
def test_fuse_removes_every_batch_norm_and_changes_no_result():
    torch.manual_seed(0)
    detector = Yolo11(3, PollenResNet(18, "dual", "dpeb", True), "n").eval()
    for norm in detector.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight, norm.running_var):
                values.uniform_(0.5, 1.5)
            norm.running_mean.normal_(std=0.1)
    images = torch.rand(1, 3, 64, 64)
    before = detector.predict(images)
    fuse(detector)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in detector.modules())
    torch.testing.assert_close(detector.predict(images), before, rtol=1e-4, atol=1e-4)


def test_fuse_leaves_unknown_modules_alone():
    unknown = nn.ModuleList([nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)])
    assert isinstance(fuse(unknown)[1], nn.BatchNorm2d)
