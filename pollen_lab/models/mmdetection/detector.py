"""A detector of mmdetection's behind the `Detector` interface."""

import copy
import inspect
import math
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmdet.models import FocalLoss, RTMDetSepBNHead
from mmdet.registry import MODELS
from mmengine import ConfigDict, DefaultScope
from mmengine.logging import MMLogger
from torch import Tensor, nn
from torch.nn import functional as F

from pollen_lab.core.errors import UserError
from pollen_lab.models.anchored.layers import quicken_batch_norm
from pollen_lab.models.backbones import timm_models
from pollen_lab.models.detector import Candidates, Detector, Target
from pollen_lab.models.mmdetection.configs import check_parts, read_model, sections
from pollen_lab.models.mmdetection.stages import stages_for

# The zoo freezes parts of its pretrained backbones, which would leave random weights frozen here.
UNFROZEN = {"frozen_stages": -1, "norm_eval": False}
FAR_PX = 1e6
FIRST_REACH = 2.0  # strides from centre to side, of an untrained RTMDet's boxes


class Tap(nn.Module):
    """Gives Grad-CAM a module to hook for one of a neck's several outputs."""

    def forward(self, x: Tensor) -> Tensor:
        return x.view_as(x)


class _KernelRoIAlign(RoIAlign):
    """torchvision's kernel. In a deterministic run on a GPU, its wrapper would sample the whole map for every bin."""

    def forward(self, input: Tensor, rois: Tensor) -> Tensor:
        options = self.spatial_scale, *self.output_size, self.sampling_ratio, self.aligned
        return torch.ops.torchvision.roi_align(input, rois, *options)


def _with_one_hot_labels(loss: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """For plain labels on a GPU, the focal loss calls a compiled operator. The last label is background."""
    logits, labels, *others = arguments
    return logits, F.one_hot(labels, logits.shape[1] + 1)[:, :-1] if labels.ndim < logits.ndim else labels, *others


class MMDetector(Detector):
    """`config` is the `model` of an mmdetection config as plain data: see `portable_config`."""

    def __init__(self, num_classes: int, config: dict[str, Any], pretrained: bool = False) -> None:
        super().__init__()
        if not isinstance(config, dict) or not isinstance(config.get("backbone"), dict):
            raise UserError(
                "model.config must be a detector's settings, with a backbone. `portable_config` reads them."
            )
        stages = stages_for(str(config.get("type")))
        check_parts({key: value for key, value in config.items() if key != "type"}, "model.config")
        model = _adapted(config, num_classes)
        preprocessing = model.pop("data_preprocessor", None) or {}
        self.network = _build(model)
        if pretrained:
            _load_imagenet_weights(self.network.backbone, model["backbone"])
        self.stages = stages(self.network)
        self.taps = nn.ModuleList(Tap() for _ in self.stages.strides)

        self.takes_rgb = preprocessing.get("bgr_to_rgb", False)
        mean, std = preprocessing.get("mean") or [0] * 3, preprocessing.get("std") or [1] * 3
        self.normalise = timm_models.Normalisation({"mean": [m / 255 for m in mean], "std": [s / 255 for s in std]})
        backbone_stride = 64 if model["backbone"].get("arch") == "P6" else 32
        self.size_multiple = max(backbone_stride, preprocessing.get("pad_size_divisor", 1))

    @classmethod
    def portable_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Our model config, with the zoo name or file under `config` replaced by the settings that it holds."""
        source = config.get("config")
        return config if isinstance(source, dict) else {**config, "config": read_model(str(source))}

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """The neck's maps."""
        maps = list(self.network.extract_feat(self.normalise(images if self.takes_rgb else images.flip(1))))
        finest_first = sorted(range(len(self.taps)), key=self.stages.strides.__getitem__)
        for tap, level in zip(self.taps, finest_first, strict=True):
            maps[level] = tap(maps[level])
        return tuple(maps)

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        terms = self.stages.loss(self(images), targets, _meta(images))
        return {
            name.removeprefix("loss_"): _total(term)
            for name, term in terms.items()
            if "loss" in name  # the others are statistics
        }

    def predict(self, images: Tensor) -> Candidates:
        boxes, scores = self.stages.predict(self(images), _meta(images))
        # A head may give negative distances to a box's sides, or a size that overflows.
        low, high = boxes.clamp(-FAR_PX, FAR_PX).split(2, -1)
        return Candidates(torch.cat([low, high.maximum(low)], -1), scores)

    def feature_layers(self) -> list[nn.Module]:
        return list(self.taps)


def _adapted(config: dict[str, Any], num_classes: int) -> dict[str, Any]:
    model = copy.deepcopy(config)
    for section in sections(model):
        if "num_classes" in section:
            section["num_classes"] = num_classes
        if section.get("type") in ("SyncBN", "MMSyncBN"):
            section["type"] = "BN"  # the trainer decides whether devices share statistics
    backbone = model["backbone"]
    accepted = inspect.signature(MODELS.module_dict.get(backbone.get("type"), object)).parameters
    backbone.update({key: value for key, value in UNFROZEN.items() if key in accepted or key in backbone})
    backbone.get("norm_cfg", {}).pop("requires_grad", None)
    return model


def _build(model: dict[str, Any]) -> Any:
    MMLogger.get_current_instance().setLevel("WARNING")  # it would print a paragraph on every parameter
    try:
        with DefaultScope.overwrite_default_scope("mmdet"):
            network = MODELS.build(ConfigDict(model))
            network.init_weights()
    except (AssertionError, AttributeError, ImportError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"model.config: mmdetection cannot build this model ({error!r}). Check its settings."
        ) from error
    quicken_batch_norm(network)
    for module in network.modules():
        if isinstance(module, RoIAlign) and module.pool_mode == "avg":
            module.__class__ = _KernelRoIAlign
        if isinstance(module, FocalLoss) and not module.activated:
            module.register_forward_pre_hook(_with_one_hot_labels)
        if isinstance(module, RTMDetSepBNHead):
            # Its losses are weighted by overlap, and its boxes start as points: most grains would never be learnt.
            for layer in module.rtm_reg:
                nn.init.constant_(layer.bias, math.log(FIRST_REACH) if module.exp_on_reg else FIRST_REACH)
    return network


def _load_imagenet_weights(backbone: Any, settings: dict[str, Any]) -> None:
    if settings["type"] == "ResNet" and backbone.style == "pytorch":
        name = f"resnet{backbone.depth}"
        with torch.device("meta"):
            layout = timm_models.create(name, False, num_classes=0).state_dict()
        if layout.keys() == backbone.state_dict().keys():
            backbone.load_state_dict(timm_models.create(name, True, num_classes=0).state_dict())
            return
    raise UserError(
        f"model.pretrained: timm has no weights for this {settings['type']} backbone, only for a plain ResNet. "
        "Set model.pretrained=false."
    )


def _total(term: Tensor | list[Tensor]) -> Tensor:
    return torch.stack([level.mean() for level in term]).sum() if isinstance(term, list) else term.mean()


def _meta(images: Tensor) -> dict[str, Any]:
    return dict.fromkeys(("img_shape", "pad_shape", "batch_input_shape"), tuple(images.shape[2:]))
