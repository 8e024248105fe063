import importlib
import re
import sys

import pytest
import torch
import torchvision

from pollen_lab.core.errors import UserError
from pollen_lab.models import mmdetection
from pollen_lab.models.detector import Target
from pollen_lab.models.mmdetection.configs import read_model
from pollen_lab.models.mmdetection.detector import MMDetector
from pollen_lab.models.mmdetection.stages import MIN_PROPOSALS, DetDataSample

RTMDET = "rtmdet_tiny_8xb32-300e_coco"
YOLOV3 = "yolov3_mobilenetv2_8xb24-320-300e_coco"


def small(name):
    config = read_model(name)
    if config["backbone"]["type"] == "ResNet":
        config["backbone"]["depth"], config["neck"]["in_channels"] = 18, [64, 128, 256, 512]
    if "rpn_head" in config:
        config["train_cfg"]["rcnn"]["sampler"]["num"] = 8
        config["test_cfg"]["rpn"].update(nms_pre=3 * MIN_PROPOSALS, max_per_img=MIN_PROPOSALS)
    return config


@pytest.mark.parametrize(
    "name", [RTMDET, YOLOV3, "yolox_nano_8xb8-300e_coco", "atss_r50_fpn_1x_coco", "faster-rcnn_r50_fpn_1x_coco"]
)
def test_candidates_hold_what_mmdetection_itself_finds(name):
    from mmdet.registry import MODELS

    torch.manual_seed(0)
    config = small(name)
    config["test_cfg"].get("rcnn", config["test_cfg"]).update(score_thr=0, conf_thr=0, max_per_img=3)
    model = MMDetector(3, config)
    rgb = torch.randint(256, (2, 3, 64, 96)).float()
    preprocessor = MODELS.build({"type": "DetDataPreprocessor", **config["data_preprocessor"]})
    sample = DetDataSample(metainfo={"img_shape": (64, 96)})
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model.loss(rgb / 255, [Target(torch.tensor([[9.0, 9, 40, 40]]), torch.tensor([1]))] * 2)
        boxes, scores = model.eval().predict(rgb[:1] / 255)
        inputs = preprocessor({"inputs": [rgb[0].flip(0)]})["inputs"]
        found = model.network.predict(inputs, [sample], rescale=False)[0].pred_instances
    label = found.labels[0]
    assert scores.max() == scores[0, :, label].max() == pytest.approx(found.scores[0].item(), rel=1e-3)
    best = boxes[0, scores[0, :, label].argmax()]
    limits = torch.zeros(4), torch.tensor([96.0, 64, 96, 64])
    torch.testing.assert_close(best.clamp(*limits), found.bboxes[0].clamp(*limits), atol=0.05, rtol=0)


def test_yolov3_loss_is_a_mean_over_the_batch():
    model = MMDetector(3, read_model(YOLOV3)).eval()
    image, target = torch.rand(1, 3, 64, 64), Target(torch.tensor([[9.0, 9, 40, 40]]), torch.tensor([1]))
    with torch.no_grad():
        torch.testing.assert_close(model.loss(image.repeat(2, 1, 1, 1), [target] * 2), model.loss(image, [target]))


class AsIfOnCuda(torch.Tensor):
    is_cuda = True


def test_on_a_gpu_the_focal_loss_needs_no_compiled_operator(monkeypatch):
    from mmdet.models import FocalLoss

    loss = MMDetector(3, small("retinanet_r50_fpn_1x_coco")).network.bbox_head.loss_cls
    logits, labels, weights = torch.randn(4, 3), torch.tensor([0, 3, 2, 3]), torch.rand(4)
    expected = FocalLoss()(logits, labels, weights).item()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert loss(logits.as_subclass(AsIfOnCuda), labels, weights).item() == pytest.approx(expected)


def test_a_deterministic_run_on_a_gpu_pools_regions_without_the_compiler(monkeypatch):
    layer = MMDetector(3, small("faster-rcnn_r50_fpn_1x_coco")).network.roi_head.bbox_roi_extractor.roi_layers[0]
    level, regions = torch.rand(1, 2, 16, 16), torch.tensor([[0.0, 5, 9, 40, 50]])
    expected = torchvision.ops.roi_align(level, regions, 7, 1 / 4, 0, aligned=True)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    monkeypatch.setattr(sys.modules["torchvision.ops.roi_align"], "_roi_align", None)
    assert torch.equal(layer(level.as_subclass(AsIfOnCuda), regions), expected)


def test_a_users_file_becomes_plain_settings(tmp_path):
    file = tmp_path / "my model.py"
    file.write_text(f"_base_ = 'mmdet::rtmdet/{RTMDET}.py'\nmodel = dict(bbox_head=dict(stacked_convs=1))\n")
    portable = MMDetector.portable_config({"name": "mine", "config": str(file)})
    file.unlink()
    assert MMDetector.portable_config(portable) == portable
    assert MMDetector(2, portable["config"]).network.bbox_head.stacked_convs == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rtmdet_tiny", RTMDET),
        ("elsewhere/missing.py", "neither a file nor"),
        ("rtmdet_tta", "gives no `model`"),
        ("mask-rcnn_r50_fpn_1x_coco", "is not supported"),
        ("ld_r18-gflv1-r101_fpn_1x_coco", "KnowledgeDistillationSingleStageDetector is not supported"),
    ],
)
def test_a_wrong_config_is_named(name, message):
    with pytest.raises(UserError, match=re.escape(message)):
        MMDetector(2, small(name))


@pytest.mark.parametrize(
    ("part", "settings", "place"),
    [
        ("neck", {"type": "collections.OrderedDict"}, "neck.type"),
        ("neck", {"type": "LAD"}, "neck.type"),
        ("neck", {"_scope_": "other"}, "neck._scope_"),
        ("backbone", {"init_cfg": {"type": "Pretrained", "checkpoint": "weights"}}, "init_cfg.type"),
        ("backbone", {"init_cfg": {"checkpoint": "weights"}}, "init_cfg.checkpoint"),
        ("backbone", {"pretrained": "weights"}, "backbone.pretrained"),
        ("backbone", {"arch": "some.module"}, "backbone.arch"),
        ("backbone", {"colour": 1}, "colour"),
        ("test_cfg", {"nms": {"type": "1 + 1"}}, "nms.type"),
    ],
)
def test_saved_settings_may_only_describe_a_network(part, settings, place):
    config = read_model(RTMDET)
    config[part].update(settings)
    with pytest.raises(UserError, match=re.escape(place)):
        MMDetector(2, config)


def test_the_constructor_opens_no_file():
    with pytest.raises(UserError, match="settings"):
        MMDetector(2, RTMDET)


def test_pretrained_weights_that_timm_lacks_are_refused():
    with pytest.raises(UserError, match="pretrained=false"):
        MMDetector(2, read_model(RTMDET), pretrained=True)


def test_nms_works_and_a_missing_operator_is_named():
    from mmcv.ops import nms, soft_nms

    boxes, scores = torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9], [20, 20, 30, 30]]), torch.tensor([0.5, 0.9, 0.1])
    assert nms(boxes, scores, 0.5)[1].tolist() == [1, 2]
    with pytest.raises(UserError, match="softnms"):
        soft_nms(boxes, scores)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "mmdet", None)
    with pytest.raises(UserError, match=r'pip install -e ".\[mmdet\]"'):
        importlib.reload(mmdetection)


@pytest.mark.parametrize(("exponential", "bias"), [(False, -5.0), (True, 200.0)])
def test_boxes_stay_finite_and_in_order(exponential, bias):
    config = read_model(RTMDET)
    config["bbox_head"]["exp_on_reg"] = exponential
    model = MMDetector(2, config).eval().requires_grad_(False)
    model.network.bbox_head.rtm_reg[0].bias.fill_(bias)
    boxes = model.predict(torch.rand(1, 3, 32, 32)).boxes
    assert boxes.isfinite().all() and (boxes[..., 2:] >= boxes[..., :2]).all()
