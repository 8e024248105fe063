"""Class activation maps of single detections, through the grad-cam package."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pollen_lab.core.detections import Detections, box_iou
from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.imaging.tiles import Tile, rescale, tile_grid
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.torch_network import as_input, best_device
from pollen_lab.models.detector import Candidates, Detector

METHODS = {
    "gradcam": "GradCAM",
    "gradcam++": "GradCAMPlusPlus",
    "xgradcam": "XGradCAM",
    "hirescam": "HiResCAM",
    "layercam": "LayerCAM",
    "elementwise": "GradCAMElementWise",
    "eigencam": "EigenCAM",
    "eigengradcam": "EigenGradCAM",
}


@dataclass(frozen=True)
class HeatMap:
    """What speaks for one taxon at one grain, over the whole tile in which the grain was found."""

    grain: int  # index into the explained detections
    taxon: int
    score: float
    extent: np.ndarray  # of the tile, xyxy in the image's pixels
    heat: np.ndarray  # at the feature level's resolution; its peak is 1, unless nothing speaks for the taxon

    def over(self, region: np.ndarray, width: int, height: int) -> np.ndarray:
        """The heat in an xyxy region of the image, at the given size."""
        pixel = (region[2:] - region[:2]) / (width, height)
        cell = (self.extent[2:] - self.extent[:2]) / self.heat.shape[::-1]
        to_cells = np.column_stack([np.diag(pixel / cell), (region[:2] + pixel / 2 - self.extent[:2]) / cell - 0.5])
        return cv2.warpAffine(self.heat, to_cells, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


class Explainer:
    """Takes the gradient of a detection's class score, before suppression, at the feature level that made it."""

    def __init__(self, detector: Detector, framing: Framing, method: str, device: torch.device | None) -> None:
        if method not in METHODS:
            raise UserError(f"There is no method '{method}'. {suggestion(method, METHODS)}")
        import pytorch_grad_cam

        self.framing, self.device = framing, device or best_device()
        self.detector = copy.deepcopy(detector).eval().requires_grad_(False).to(self.device)
        self.layers = self.detector.feature_layers()
        # The package weighs the maps. The passes are ours, so that one forward pass serves all grains of a tile.
        self.method = getattr(pytorch_grad_cam, METHODS[method])(self.detector, target_layers=[])
        self.features: dict[nn.Module, Tensor] = {}
        for layer in self.layers:
            layer.register_forward_hook(self._keep)

    def __call__(self, image: np.ndarray, grains: Detections) -> list[HeatMap]:
        """A map for each grain, for the taxon in its label."""
        return sorted(self._maps(image, grains), key=lambda heat_map: heat_map.grain)

    def _keep(self, layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        self.features[layer] = output if output.requires_grad else output.detach().requires_grad_()
        return self.features[layer]

    def _maps(self, image: np.ndarray, grains: Detections) -> Iterator[HeatMap]:
        scaled = rescale(image, self.framing.scale)
        height, width = scaled.shape[:2]
        to_model = np.array((width / image.shape[1], height / image.shape[0]) * 2)
        for tile in tile_grid(width, height, self.framing.tile, self.framing.overlap, self.detector.size_multiple):
            owned = np.flatnonzero(tile.owns(grains.centres * to_model[:2]))
            if not len(owned):
                continue
            extent = np.array([tile.x, tile.y, tile.x + tile.width, tile.y + tile.height]) / to_model
            candidates = self._candidates(tile, scaled)
            for grain in owned.tolist():
                taxon = int(grains.labels[grain])
                score = candidates.scores[0, _maker(candidates, (grains.boxes[grain] * to_model), tile), taxon]
                yield HeatMap(grain, taxon, score.item(), extent, self._heat(score))

    @torch.enable_grad()
    def _candidates(self, tile: Tile, scaled: np.ndarray) -> Candidates:
        return self.detector.predict(as_input(torch.from_numpy(tile.pixels(scaled)[None]).to(self.device)))

    def _heat(self, score: Tensor) -> np.ndarray:
        features = [self.features[layer] for layer in self.layers]
        # Scaled as the gradient of log(score), which stays in range for a rival whose score is tiny.
        gradients = torch.autograd.grad(
            score, features, 1 / score.detach().clamp(min=1e-30), retain_graph=True, materialize_grads=True
        )
        # Finer levels also feed coarser ones, so the coarsest with a gradient is the one that the head read.
        level = max((level for level, gradient in enumerate(gradients) if gradient.any()), default=0)
        activation, gradient = (maps[level].detach().cpu().numpy() for maps in (features, gradients))
        heat = self.method.get_cam_image(None, self.layers[level], None, activation, gradient, False)
        heat = np.nan_to_num(heat[0]).clip(min=0)
        return (heat / max(heat.max(), 1e-30)).astype(np.float32)


def _maker(candidates: Candidates, box: np.ndarray, tile: Tile) -> int:
    """The candidate that became this box: the surest of those that fit it best."""
    boxes = candidates.boxes[0].detach().cpu().numpy().clip(0, (tile.width, tile.height) * 2)
    fit = np.nan_to_num(box_iou((box - (tile.x, tile.y) * 2)[None], boxes)[0])
    sureness = candidates.scores[0].detach().amax(1).cpu().numpy()
    return int(np.argmax(np.where(fit >= 0.9 * fit.max(), sureness, -1)))


def field_heat(maps: list[HeatMap], width: int, height: int, scale: float) -> np.ndarray:
    """The strongest heat of any grain at each place of the image, at `scale` times its size."""
    heat = np.zeros((max(1, round(height * scale)), max(1, round(width * scale))), np.float32)
    for heat_map in maps:
        x1, y1, x2, y2 = (heat_map.extent * scale).round().astype(int).clip(0, heat.shape[::-1] * 2)
        part = heat[y1:y2, x1:x2]
        np.maximum(part, heat_map.over(np.array([x1, y1, x2, y2]) / scale, x2 - x1, y2 - y1), out=part)
    return heat
