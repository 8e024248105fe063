"""EfficientDet (Tan, Pang and Le 2020) from the effdet package, for inputs of any size."""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.models.anchored.grid import by_anchor
from pollen_lab.models.anchored.layers import quicken_batch_norm
from pollen_lab.models.backbones import timm_models
from pollen_lab.models.detector import Candidates, Detector, Target

try:
    with warnings.catch_warnings(action="ignore"):  # effdet uses the deprecated torch.jit
        import effdet
    from effdet.anchors import AnchorLabeler, Anchors, decode_box_outputs
    from effdet.loss import DetectionLoss
    from effdet.object_detection import BoxList
except ModuleNotFoundError as error:
    raise UserError(f'EfficientDet needs {error.name}. Install it with: pip install -e ".[effdet]"') from error

VARIANTS = [f"efficientdet_d{index}" for index in range(6)]
LEVELS = range(3, 8)
COARSEST_STRIDE = 2 ** LEVELS[-1]
MAX_LOG_SCALE = 8  # keeps exp() finite
SWAP_XY = [1, 0, 3, 2]  # effdet's boxes are yxyx


class EfficientDet(Detector):
    """`anchor_scale` is a level's smallest anchor in strides. `pretrained` gives the backbone its ImageNet weights."""

    takes_larger_tiles = False  # its coarsest maps have a cell or two in a window, and overflow when they have more

    def __init__(self, num_classes: int, variant: str, anchor_scale: float, pretrained: bool = False) -> None:
        super().__init__()
        if variant not in VARIANTS:
            raise UserError(f"model.variant: there is no '{variant}'. {suggestion(variant, VARIANTS)}")
        config = effdet.get_efficientdet_config(variant)
        config.num_classes = num_classes
        config.redundant_bias = True  # as published
        self.network = effdet.EfficientDet(config, pretrained_backbone=False)
        if pretrained:
            trained = timm_models.create(config.backbone_name, True).state_dict()
            self.network.backbone.load_state_dict({key: trained[key] for key in self.network.backbone.state_dict()})
        for cell in self.network.fpn.cell:
            for node in cell.fnode:
                node.combine = AnySizeFusion(node.combine)
        quicken_batch_norm(self.network)
        self.criterion = DetectionLoss(config)
        self.normalise = timm_models.Normalisation(self.network.backbone.pretrained_cfg)
        self.variant, self.anchor_scale, self.num_classes = variant, anchor_scale, num_classes

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Class logits (batch, n, classes), box codes (batch, n, 4) and the n anchors, all float32."""
        class_maps, box_maps = self.network(self.normalise(images))
        anchors = _anchors(self.variant, self.anchor_scale, int(images.shape[2]), int(images.shape[3]))
        return by_anchor(class_maps, self.num_classes), by_anchor(box_maps, 4), torch.tensor(anchors).to(images.device)

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        if self.training and len(images) == 1 and max(images.shape[2:]) <= COARSEST_STRIDE:
            # BatchNorm needs two values on the coarsest map.
            images = functional.pad(images, (0, COARSEST_STRIDE + self.size_multiple - images.shape[3]))
        logits, codes, anchors = self(images)
        assigner = AnchorLabeler(None, self.num_classes).target_assigner
        assigned = [assigner.assign(BoxList(anchors), BoxList(t.boxes[:, SWAP_XY]), t.labels + 1) for t in targets]
        labels = torch.stack([labels for labels, _, _ in assigned]).long() - 1  # -1 is background
        true_codes = torch.stack([codes for _, codes, _ in assigned])
        # The criterion takes maps by level. All anchors go in as one map of one column.
        _, class_loss, box_loss = self.criterion(
            [logits.transpose(1, 2)[..., None]],
            [codes.transpose(1, 2)[..., None]],
            [labels[..., None, None]],
            [true_codes[:, :, None]],
            (labels >= 0).sum(1),
        )
        return {"box": self.criterion.box_loss_weight * box_loss, "class": class_loss}

    def predict(self, images: Tensor) -> Candidates:
        logits, codes, anchors = self(images)
        codes = codes.flatten(0, 1).clamp(max=MAX_LOG_SCALE)
        boxes = decode_box_outputs(codes, anchors.repeat(images.shape[0], 1), output_xyxy=True)
        return Candidates(boxes.view(images.shape[0], -1, 4), logits.sigmoid())

    def feature_layers(self) -> list[nn.Module]:
        return list(self.network.fpn.cell[-1].fnode[-len(LEVELS) :])


class AnySizeFusion(nn.Module):
    """A BiFPN node's fast normalised fusion. effdet's own enlarges maps to a size that is fixed when it is built."""

    def __init__(self, combine: Any) -> None:
        super().__init__()
        self.inputs, self.resample, self.edge_weights = combine.inputs_offsets, combine.resample, combine.edge_weights
        for resample in self.resample.values():
            if hasattr(resample, "upsample"):
                resample.upsample = nn.Upsample(scale_factor=2.0)

    def forward(self, maps: list[Tensor]) -> Tensor:
        first, *others = (self.resample[str(index)](maps[index]) for index in self.inputs)
        weights = self.edge_weights.relu()
        weights = weights / (weights.sum() + 1e-4)
        fused = weights[0] * first
        for index, other in enumerate(others, 1):
            fused = fused + weights[index] * other[..., : first.shape[2], : first.shape[3]]
        return fused


@lru_cache(maxsize=16)
def _anchors(variant: str, scale: float, height: int, width: int) -> np.ndarray:
    """effdet's anchors for the next size that every stride divides, less those of cells outside the image."""
    config = effdet.get_efficientdet_config(variant)
    config.anchor_scale = scale
    config.image_size = [math.ceil(side / COARSEST_STRIDE) * COARSEST_STRIDE for side in (height, width)]
    anchors = Anchors.from_config(config)
    sizes = anchors.feat_sizes[LEVELS[0] :]
    levels = anchors.boxes.split([rows * columns * anchors.get_anchors_per_location() for rows, columns in sizes])
    kept = [
        boxes.view(*size, -1, 4)[: math.ceil(height / 2**level), : math.ceil(width / 2**level)].reshape(-1, 4)
        for level, size, boxes in zip(LEVELS, sizes, levels, strict=True)
    ]
    return torch.cat(kept).numpy()
