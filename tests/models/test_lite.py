from pathlib import Path

import numpy as np
import pytest
import torch

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.inference.framing import suitable_scale
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Target
from pollen_lab.models.yolo11.head import decode
from pollen_lab.training.run import untrained_task


@pytest.fixture
def lite():
    torch.manual_seed(0)
    return build_detector(compose(["model=pollen_lite"]).model, 3)


def test_it_brings_its_recipe_unless_the_user_names_another():
    own = run_settings(compose(["model=pollen_lite"]))
    assert (own.schedule.optimizer, own.aug["name"], own.trainer.export_int8) == ("muon", "lite", True)
    named = run_settings(compose(["model=pollen_lite", "schedule=paper", "aug=tppol23", "data.grain_px=40"]))
    assert (named.schedule.optimizer, named.aug["name"], named.data.grain_px) == ("adam", "tppol23", 40)


def test_any_multiple_of_eight_gives_a_cell_for_each_eight_pixels(lite):
    boxes, scores = lite.eval().predict(torch.rand(1, 3, 40, 88))
    assert boxes.shape == (1, 55, 4) and scores.shape == (1, 55, 3)
    assert scores.sum(2).max() <= 1


def test_it_predicts_the_boxes_and_taxa_that_it_is_taught(lite):
    images = torch.rand(2, 3, 40, 88)
    with torch.no_grad():
        lite.sides.weight.normal_(0, 20)
        (cells, taxa), (boxes, scores) = lite.eval()(images), lite.predict(images)
    torch.testing.assert_close(boxes, decode(cells.side_logits, cells.centres, cells.strides), atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, cells.class_logits.sigmoid() * taxa.softmax(-1))


@pytest.mark.parametrize(("left", "teaches"), [(0.0, True), (-12.0, False)])
def test_a_grain_cut_by_the_field_teaches_whether_it_counts_but_not_one_cut_by_the_window(lite, left, teaches):
    maps = []
    lite.grain.register_forward_hook(lambda layer, inputs, output: maps.append(output))
    losses = lite.loss(torch.rand(2, 3, 64, 64), [Target(torch.tensor([[left, 16, 24, 48]]), torch.tensor([1]))] * 2)
    (gradient,) = torch.autograd.grad(losses["cls"], maps)
    assert gradient[..., 2:6, :3].any() == teaches
    assert gradient[..., 4:].all() and losses["taxon"] > 0


@pytest.mark.parametrize(
    ("sides", "taxa", "scale"), [([80] * 20, 2, 0.25), ([80] * 20, 10, 0.4), ([80] * 16 + [20] * 4, 2, 0.75)]
)
def test_the_scale_follows_the_number_of_taxa_and_the_small_grains(sides, taxa, scale):
    grains = Detections.of([[0, 0, side, side] for side in sides], np.arange(20) % taxa)
    assert suitable_scale(grains, None) == scale


def test_large_grains_stay_within_its_reach_whatever_the_settings():
    def scale(sides, *overrides):
        grains = Detections.of([[0, 0, side, side] for side in sides], [0] * len(sides))
        dataset = Dataset(Path(), "coco", ["Picea"], {"train": [Field(Path(), 900, 900, grains, {}, "")]}, [])
        return untrained_task(run_settings(compose(["model=pollen_lite", *overrides])), dataset).card.framing.scale

    assert scale([40] * 18 + [700] * 2) == scale([40] * 18 + [700] * 2, "data.grain_px=64") == 0.3
    assert scale([40] * 19 + [700]) == 0.5
    with pytest.raises(UserError, match="too wide"):
        scale([40] * 18 + [700] * 2, "data.scale=1")
