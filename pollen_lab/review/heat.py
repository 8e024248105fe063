"""A grain's Grad-CAM, to be laid over its field. Importing this loads torch."""

import base64
import threading
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from matplotlib import colormaps

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.evaluation.grad_cam import Explainer
from pollen_lab.inference.saved import WEIGHTS_FILE, load_model
from pollen_lab.review.pictures import Pictures

SHOWN_MARGIN = 0.75  # of the box's longer side
SHOWN_PX = 192


class HeatMaps:
    def __init__(self, model: Path, pictures: Pictures) -> None:
        if not (model / WEIGHTS_FILE).is_file():
            raise UserError(f"Grad-CAM needs the trained weights, and {model / WEIGHTS_FILE} is not there.")
        loaded = load_model(model)
        self._card, self._pictures, self._lock = loaded.card, pictures, threading.Lock()
        self._explainer = Explainer(loaded.detector, loaded.card.framing, "gradcam", None)

    def of(self, grain: Grain, taxon: str, um_per_px: float | None) -> dict[str, Any]:
        """What speaks for the taxon, in the grain's plane. A detector that names no taxa shows what makes a grain."""
        taxa, framing = self._card.taxa, self._card.framing_for(um_per_px)
        if taxon not in taxa and len(taxa) > 1:
            raise UserError(f"The detector does not know {taxon}, so it has no map for it.")
        label, box = taxa.index(taxon) if taxon in taxa else 0, np.array(grain.box)
        side = max(box[2] - box[0], box[3] - box[1])
        read = self._pictures.around(grain.image, grain.box, max(SHOWN_MARGIN, framing.window / framing.scale / side))
        shown = self._pictures.around(grain.image, grain.box, SHOWN_MARGIN)
        pixels, corner = self._pictures.region(grain.image, read, grain.plane)[0], np.array(read[:2] * 2)
        with self._lock:
            self._explainer.framing = framing
            (heat_map,) = self._explainer(np.ascontiguousarray(pixels), Detections.of(box - corner, [label]))
        heat = heat_map.over(shown - corner, SHOWN_PX, SHOWN_PX)
        colours = colormaps["turbo"](heat, alpha=(1.5 * heat).clip(0, 0.6), bytes=True)
        picture = "data:image/png;base64," + base64.b64encode(imagecodecs.png_encode(colours)).decode()
        return {"taxon": taxa[label], "score": heat_map.score, "region": shown, "picture": picture}
