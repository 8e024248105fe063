"""Any of timm's feature extractors as a backbone."""

import torch
from torch import Tensor

from pollen_lab.core.errors import UserError
from pollen_lab.models.backbones import timm_models
from pollen_lab.models.detector import Backbone

LEVELS = 3
PROBE_SIZES = ((64, 96), (128, 64))


class TimmBackbone(Backbone):
    """The three coarsest maps of timm's model `name`, which may end in a weights tag, as in resnet18.a1_in1k."""

    def __init__(self, name: str, pretrained: bool = False) -> None:
        super().__init__()
        any_size = {"strict_img_size": False} if str(name).startswith(("swin_", "swinv2_")) else {}
        self.body = timm_models.create(name, pretrained, features_only=True, **any_size)
        self.normalise = timm_models.Normalisation(self.body.pretrained_cfg)
        self.channels = self.body.feature_info.channels()[-LEVELS:]
        self.strides = self.body.feature_info.reduction()[-LEVELS:]
        self.is_nhwc = getattr(self.body, "output_fmt", None) == "NHWC"
        self._probe(name)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.body(self.normalise(images))[-LEVELS:]
        return [x.permute(0, 3, 1, 2) if self.is_nhwc else x for x in maps]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _probe(self, name: str) -> None:
        """Refuse a model that needs one input size, and freeze what the maps don't depend on, as DDP demands."""
        self.eval()
        for height, width in PROBE_SIZES:
            declared = [(1, c, height // s, width // s) for c, s in zip(self.channels, self.strides, strict=True)]
            try:
                maps = self(torch.zeros(1, 3, height, width))
                if [x.shape for x in maps] != declared:
                    raise ValueError("its maps are not the size that its strides give")
            except (AssertionError, RuntimeError, ValueError) as error:
                raise UserError(
                    f"backbone.name={name} doesn't take images of any size ({error}), which windows and tiles need. "
                    "Choose a convolutional model or a Swin."
                ) from error
        used = _leaves(maps)
        for parameter in self.parameters():
            parameter.requires_grad_(parameter in used)
        self.train()


def _leaves(outputs: list[Tensor]) -> set[Tensor]:
    """The parameters that the outputs were computed from."""
    seen, waiting = set(), [x.grad_fn for x in outputs]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting.extend(earlier for earlier, _ in node.next_functions)
    return {node.variable for node in seen if hasattr(node, "variable")}
