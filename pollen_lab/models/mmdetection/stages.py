"""Losses and unsuppressed candidates from mmdetection's one-stage and two-stage detectors.

Their own `predict` thresholds, caps and detaches the scores, and their own `loss` decodes in the autocast type.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmdet.models import (
    RPNHead,
    SingleStageDetector,
    StandardRoIHead,
    TwoStageDetector,
    YOLOV3Head,
    YOLOXHead,
)
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox2roi
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pollen_lab.core.errors import UserError
from pollen_lab.models.anchored.grid import by_anchor
from pollen_lab.models.detector import Candidates, Target

Maps = Sequence[Tensor]
PIXELS_PER_PROPOSAL = 128  # ten proposals a grain when 300 fill a 640 px tile
MIN_PROPOSALS = 256


class OneStage:
    """A dense head on the neck's maps."""

    def __init__(self, network: Any) -> None:
        self.head = network.bbox_head
        self.decode = _decoder(self.head)
        self.strides = [stride for stride, _ in self.head.prior_generator.strides]

    def loss(self, maps: Maps, targets: Sequence[Target], meta: dict[str, Any]) -> dict[str, Any]:
        outputs = _in_float32(self.head, maps)
        with _full_precision(maps):
            terms = self.head.loss_by_feat(*outputs, [_instances(*t) for t in targets], [meta] * len(targets))
        if isinstance(self.head, YOLOV3Head):  # the one head that sums over the batch
            return {name: sum(levels) / len(targets) for name, levels in terms.items()}
        return terms

    def predict(self, maps: Maps, meta: dict[str, Any]) -> Candidates:
        outputs = _in_float32(self.head, maps)
        with _full_precision(maps):
            return self.decode(self.head, *outputs)


class TwoStage:
    """Region proposals, each then classified and refined."""

    def __init__(self, network: Any) -> None:
        parts: Any = dict(network.named_children())
        self.rpn, self.roi = parts.get("rpn_head"), parts.get("roi_head")
        if (type(self.rpn), type(self.roi)) != (RPNHead, StandardRoIHead) or self.roi.with_mask:
            raise _unsupported(f"{type(network).__name__} with {type(self.rpn).__name__} and {type(self.roi).__name__}")
        self.training_proposals = network.train_cfg.get("rpn_proposal", self.rpn.test_cfg)
        self.strides = list(self.roi.bbox_roi_extractor.featmap_strides)

    def loss(self, maps: Maps, targets: Sequence[Target], meta: dict[str, Any]) -> dict[str, Any]:
        outputs = _in_float32(self.rpn, maps)
        metas = [meta] * len(targets)
        with _full_precision(maps):
            objects = [_instances(t.boxes, torch.zeros_like(t.labels)) for t in targets]
            rpn_terms = self.rpn.loss_by_feat(*outputs, objects, metas)
            proposals = self.rpn.predict_by_feat(*outputs, batch_img_metas=metas, cfg=self.training_proposals)
            samples = [DetDataSample(metainfo=meta, gt_instances=_instances(*t)) for t in targets]
            return rpn_terms | self.roi.loss([level.float() for level in maps], proposals, samples)

    def predict(self, maps: Maps, meta: dict[str, Any]) -> Candidates:
        outputs = _in_float32(self.rpn, maps)
        height, width = meta["img_shape"]
        count = max(height * width // PIXELS_PER_PROPOSAL, MIN_PROPOSALS)
        limits = ConfigDict({**self.rpn.test_cfg, "nms_pre": 3 * count, "max_per_img": count})
        head = self.roi.bbox_head
        with _full_precision(maps):
            proposals = self.rpn.predict_by_feat(*outputs, batch_img_metas=[meta] * len(maps[0]), cfg=limits)
            regions = bbox2roi([found.bboxes for found in proposals])
            result = self.roi._bbox_forward([level.float() for level in maps], regions)
            logits, codes = result["cls_score"], result["bbox_pred"].unflatten(1, (-1, 4))
            scores = head.loss_cls.get_activation(logits) if head.custom_activation else logits.softmax(1)
            scores = scores[:, :-1]  # the last class is background
            best = codes[:, 0] if head.reg_class_agnostic else codes[torch.arange(len(codes)), scores.argmax(1)]
            boxes = head.bbox_coder.decode(regions[:, 1:], best)
        counts = [len(found) for found in proposals]
        return Candidates(*(pad_sequence(list(part.split(counts)), batch_first=True) for part in (boxes, scores)))


def stages_for(detector_name: str) -> type[OneStage] | type[TwoStage]:
    """Chosen before anything is built, because some other detectors load files as they are built."""
    detector = MODELS.module_dict.get(detector_name)
    if _inherits(detector, SingleStageDetector, "loss", "predict", "extract_feat"):
        return OneStage
    if _inherits(detector, TwoStageDetector, "loss", "predict", "extract_feat"):
        return TwoStage
    raise _unsupported(detector_name)


def _decoder(head: Any) -> Callable[..., Candidates]:
    if isinstance(head, YOLOV3Head):
        return _decode_yolov3
    if isinstance(head, YOLOXHead):
        return _decode_yolox
    methods = "loss", "predict", "predict_by_feat", "_predict_by_feat_single", "_bbox_post_process"
    if _inherits(type(head), BaseDenseHead, *methods):
        return _decode_dense
    raise _unsupported(type(head).__name__)


def _decode_yolov3(head: Any, maps: Maps) -> Candidates:
    anchors = _priors(head, maps)
    strides = [level.new_full((len(level), 1), s) for level, s in zip(anchors, head.featmap_strides, strict=True)]
    logits = by_anchor(maps, head.num_attrib)
    codes = torch.cat([logits[..., :2].sigmoid(), logits[..., 2:4]], -1)
    boxes = head.bbox_coder.decode(torch.cat(anchors), codes, torch.cat(strides))
    return Candidates(boxes, logits[..., 4:5].sigmoid() * logits[..., 5:].sigmoid())


def _decode_yolox(head: Any, classes: Maps, codes: Maps, objectness: Maps) -> Candidates:
    boxes = head._bbox_decode(torch.cat(_priors(head, classes, with_stride=True)), by_anchor(codes, 4))
    return Candidates(boxes, by_anchor(objectness, 1).sigmoid() * by_anchor(classes, head.num_classes).sigmoid())


def _decode_dense(head: Any, classes: Maps, codes: Maps, quality: Maps | None = None) -> Candidates:
    priors = torch.cat(_priors(head, classes))
    boxes = torch.stack([head.bbox_coder.decode(priors, own) for own in by_anchor(codes, 4)])
    logits = by_anchor(classes, head.cls_out_channels)
    scores = logits.sigmoid() if head.use_sigmoid_cls else logits.softmax(-1)[..., :-1]
    return Candidates(boxes, scores if quality is None else scores * by_anchor(quality, 1).sigmoid())


def _priors(head: Any, maps: Maps, **options: bool) -> list[Tensor]:
    return head.prior_generator.grid_priors([level.shape[2:] for level in maps], device=maps[0].device, **options)


def _in_float32(head: Any, maps: Maps) -> list[list[Tensor]]:
    return [[level.float() for level in output] for output in head(maps)]


def _full_precision(maps: Maps) -> torch.autocast:
    return torch.autocast(maps[0].device.type, enabled=False)


def _instances(boxes: Tensor, labels: Tensor) -> InstanceData:
    return InstanceData(bboxes=boxes, labels=labels)


def _inherits(part: type | None, base: type, *methods: str) -> bool:
    return all(getattr(part, method, None) is getattr(base, method) for method in methods)


def _unsupported(name: str) -> UserError:
    return UserError(
        f"model.config: {name} is not supported. Choose a one-stage detector such as RTMDet, YOLOX, YOLOv3, "
        "RetinaNet, FCOS or ATSS, or a Faster R-CNN without masks."
    )
