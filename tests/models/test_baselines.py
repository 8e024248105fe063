"""What the trainer, the predictor and Grad-CAM need of every baseline."""

import copy
import json
import socket
from pathlib import Path

import pytest
import torch
import yaml
from torchvision.ops import box_iou

from pollen_lab.models.building import build_detector, portable_config
from pollen_lab.models.detector import Target

CONFIGS = Path(__file__).parents[2] / "conf" / "model"
NO_GRAINS = Target(torch.zeros(0, 4), torch.zeros(0, dtype=torch.long))
GRAINS = Target(torch.tensor([[4.0, 6, 26, 30], [40, 10, 96, 64]]), torch.tensor([2, 0]))


def saved_config(name):
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["model"]
    return json.loads(json.dumps(portable_config(config)))


def parameter_count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def pictures(count, height=64, width=96):
    return torch.rand(count, height, width, 3).permute(0, 3, 1, 2)


@pytest.fixture(
    scope="module", params=["yolov3", "yolov4", "yolov7", "efficientdet_d0", "rtmdet", "yolox", "faster_rcnn"]
)
def model(request):
    config = saved_config(request.param)
    if request.param == "faster_rcnn":
        config["config"]["train_cfg"]["rcnn"]["sampler"]["num"] = 16
    torch.manual_seed(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("building went to the network"))
        return build_detector(config, 3).to(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("name", "classes", "published"),
    [("yolov4", 80, 64_363_101), ("efficientdet_d3", 90, 12_032_296)],
)
def test_parameter_counts(name, classes, published):
    with torch.device("meta"):
        assert parameter_count(build_detector(saved_config(name), classes)) == published


def test_yolov3_parameter_count():
    assert parameter_count(build_detector(saved_config("yolov3"), 80)) == 61_949_149


def test_yolov7_parameter_count_when_fused():
    with torch.device("meta"):
        model = build_detector(saved_config("yolov7"), 80)
    for head in model.heads:  # these fold into the head's two convolutions
        del head.point, head.shift, head.gain
    norms = sum(module.num_features for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d))
    assert parameter_count(model) - norms == 36_905_341


def test_a_mixed_precision_step_reaches_every_parameter(model):
    with torch.autocast("cpu", torch.bfloat16):
        terms = model.train().loss(pictures(2), [GRAINS, NO_GRAINS])
    assert all(term.dtype == torch.float32 and term.shape == () and 0 <= term < 1e3 for term in terms.values())
    sum(terms.values()).backward()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())
    assert all(module.training for module in model.modules())
    model.zero_grad()


@pytest.mark.parametrize("training", [True, False])
def test_one_empty_image_has_a_loss(model, training):
    with torch.no_grad():
        total = sum(model.train(training).loss(pictures(1, 64, 64), [NO_GRAINS]).values())
    assert total.isfinite() and total > 0


def test_a_copy_predicts_by_itself(model):
    twin, images = copy.deepcopy(model.eval()), pictures(1, 32, 64)
    with torch.no_grad():
        before = model.predict(images)
        torch.testing.assert_close(twin.predict(images), before)
        for parameter in list(twin.parameters())[-12:]:
            parameter.add_(torch.rand_like(parameter))
        assert not torch.equal(twin.predict(images).boxes, before.boxes)
        torch.testing.assert_close(model.predict(images), before)


def test_scores_lead_back_to_the_feature_layers(model):
    maps = []
    hooks = [layer.register_forward_hook(lambda _, __, out: maps.append(out)) for layer in model.feature_layers()]
    with torch.autocast("cpu", torch.bfloat16):
        boxes, scores = model.eval().predict(pictures(2, 32, 160))
    for hook in hooks:
        hook.remove()
    assert boxes.shape == (2, scores.shape[1], 4) and scores.shape[2] == 3
    assert boxes.dtype == scores.dtype == torch.float32
    assert boxes.isfinite().all() and scores.min() >= 0 and scores.max() <= 1
    widths = [level.shape[3] for level in maps]
    assert len(maps) == len(hooks) and widths == sorted(set(widths), reverse=True)
    gradients = torch.autograd.grad(scores[1].max(), maps)
    assert any(gradient[1].any() for gradient in gradients) and not any(gradient[0].any() for gradient in gradients)


def test_yolov4_pulls_back_sizes_that_have_run_away():
    model = build_detector(saved_config("yolov4"), 3).eval().requires_grad_(False)
    bias = model.heads[0][-1].bias
    bias.view(3, -1)[:, 2:4] = torch.tensor([12.0, -12.0])
    bias.requires_grad_()
    sum(model.loss(pictures(1), [GRAINS]).values()).backward()
    width, height = bias.grad.view(3, -1)[:, 2:4].sum(0)
    assert width > 0.5 and height < -0.5


def test_untrained_rtmdet_boxes_overlap_grains():
    with torch.no_grad():
        boxes = build_detector(saved_config("rtmdet"), 3).eval().predict(pictures(1)).boxes[0]
    assert box_iou(GRAINS.boxes, boxes).amax(1).min() > 0.3
