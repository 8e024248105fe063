import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM

from pollen_lab.evaluation.explanation import ModelExplainer, grains_to_explain
from pollen_lab.evaluation.grad_cam import METHODS
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.saved import load_model
from pollen_lab.inference.torch_network import as_input


@pytest.fixture(scope="module")
def case(fitted_run, few_fields):
    model, image = load_model(fitted_run), read_image(few_fields / "val" / "0.png")
    return model, image, grains_to_explain(model.predictor()(image).best(), model.card.threshold)


def test_a_map_is_the_packages_grad_cam_of_one_score_at_its_own_level(case):
    model, image, grains = case

    class Scores(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.detector = model.detector

        def forward(self, images):
            return self.detector.predict(images).scores

    images = as_input(torch.from_numpy(image[None]))
    candidate, taxon = divmod(int(Scores()(images).argmax()), 3)
    level = np.searchsorted(np.cumsum([16**2, 8**2, 4**2]), candidate, side="right")
    with GradCAM(Scores(), [model.detector.feature_layers()[level]]) as cam:
        expected = cam(images, [lambda scores: scores[candidate, taxon]])[0]
    ours = ModelExplainer(model)(image, grains).maps[0]
    assert ours.heat.shape == (16 >> level,) * 2
    assert ours.score == pytest.approx(grains.scores[0], abs=0.01)
    inner = np.s_[16:-16, 16:-16]
    assert (
        np.corrcoef(ours.over(np.array([0, 0, 128, 128]), 128, 128)[inner].ravel(), expected[inner].ravel())[0, 1]
        > 0.99
    )


def test_heat_lies_in_the_grains_and_shuffled_weights_destroy_it(case):
    model, image, grains = case
    explainer = ModelExplainer(model)
    explanation = explainer(image, grains)
    heat_share, area_share = explanation.shares_inside(grains.boxes)
    assert heat_share > 1.3 * area_share
    assert explainer.likeness_to_random(explanation) < 0.5


def test_a_rival_gets_its_own_map(case):
    model, image, grains = case
    rival = model.card.taxa[grains.labels[0] - 1]
    own, other = (ModelExplainer(model)(image, grains, name).maps[0] for name in (None, rival.upper()))
    assert other.score < own.score and not np.allclose(own.heat, other.heat, atol=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_a_map(case, method):
    model, image, grains = case
    heat = ModelExplainer(model, method)(image, grains).heat
    assert heat.shape == (128, 128) and heat.min() >= 0 and 0.5 < heat.max() <= 1
