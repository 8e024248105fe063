import pickle

import numpy as np
import pytest

from pollen_lab.augment.patch import Patch, bounds, ellipse_outline
from pollen_lab.augment.plan import plan_augmentation
from pollen_lab.augment.recipe import run_steps
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.synthetic.morphology import ABUNDANCE

GRAIN = ellipse_outline([4, 30, 34, 54])


def test_table_2_comes_out(table2):
    assert table2.draws == [
        *[1300, 1080, 1000, 1218, 1380, 1260, 1267, 736, 1089, 728, 1188, 1412],
        *[1125, 1248, 824, 1317, 1150, 1151, 824, 1190, 1080, 1149, 1080],
    ]
    assert {row.taxon: row.grains for row in table2.rows} == ABUNDANCE
    assert "25,796" in table2.summary() and "0.800 before, 0.170 after" in table2.summary()
    steps = [step for recipe in table2.recipes for step in recipe.steps]
    assert len(steps) == 69 and table2.clean_first_draw
    assert {step.label: step.probability for step in steps if step.probability != 0.5} == {
        "Color inversion (p = 0.3)": 0.3,
        "Color inversion (p = 0.2)": 0.2,
    }


def chosen(plan):
    return [(row.recipe.name, row.factor) for row in plan.rows]


def test_taxa_find_their_recipes_by_name(config):
    taxa = ["PINUS ", "betula_nana", "Corylus (Betulaceae)", "Gramineae", "Quercus", "Tilia", "Alnus", "7"]
    plan = plan_augmentation(config("tppol23"), taxa, [10, 10, 10, 10, 100, 40, 1, 0])
    assert chosen(plan)[:4] == [("Pinus", 6.5), ("Betulaceae", 4), ("Corylus", 7), ("Poaceae", 3.5)]
    assert chosen(plan)[4:] == [("default", 1), ("default", 2.5), ("default", 8), ("default", 1)]


def test_maps(config):
    def planned(**changes):
        return chosen(plan_augmentation(config("tppol23", **changes), ["my taxon", "0", "Salix"], [10, 40, 20]))

    assert planned(map={"My Taxon": "pinus", 0: "Betula"}) == [("Pinus", 6.5), ("Betulaceae", 4), ("Salix", 5)]
    assert planned(map={"my taxon": "Pinus"}, recipe_factors=False) == [("Pinus", 4), ("default", 1), ("Salix", 2)]
    assert planned(map_by_rank=True) == [("Picea", 4), ("Apiaceae", 1), ("Elaeagnaceae", 2)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strenght": 2}, "strenght"),
        ({"strength": -1}, "strength"),
        ({"map": {"Qercus": "Pinus"}}, "Did you mean 'Quercus'"),
        ({"map": {"Quercus": "Pinuss"}}, "Did you mean 'Pinus'"),
        ({"pooled": True, "recipes": {}}, "Use aug=tppol23"),
        ({"default": {"Rotaton": {}}}, "Did you mean 'Rotation'"),
        ({"default": {"ElasticTransform": {}}}, "without their outlines"),
        ({"default": {"Rotation": {"degree": 3}}}, "Did you mean 'degrees'"),
        ({"default": {"GaussianBlur": {"sigma_limt": 3}}}, "Did you mean 'sigma_limit'"),
        ({"default": {"Rotation": {"p": 2}}}, "Rotation.p"),
        ({"default": {"Scaling": {"scale": [0, 1]}}}, "Scaling: scale.0: .* greater than 0"),
        ({"default": {"CLAHE": {"clip_limit": "much"}}}, "CLAHE: clip_limit"),
        ({"default": {"Normalize": {}}}, "8-bit"),
    ],
)
def test_mistakes_are_named(config, changes, message):
    with pytest.raises(UserError, match=message):
        plan_augmentation(config("tppol23", **changes), ["Quercus"], [5])


def test_none_and_no_strength_change_nothing(config, texture, window):
    cut = window(texture, 64, [GRAIN])
    for settings, draws in [(config("none"), [9, 3]), (config("basic", strength=0), [9, 9])]:
        plan = plan_augmentation(settings, ["a", "b"], [9, 3])
        assert plan.draws == draws and not plan.clean_first_draw
        assert (plan.apply(cut, 64, 0, 0, np.random.default_rng(0)).image == cut(0).image).all()


def test_basic_keeps_a_grains_size(config, texture, window):
    plan, rng = plan_augmentation(config("basic"), ["a"], [1]), np.random.default_rng(0)
    cut = window(texture, 64, [ellipse_outline([2, 2, 22, 22])])
    widths = [np.ptp(plan.apply(cut, 64, 0, 0, rng).outlines[0][:, 0]) for _ in range(100)]
    assert (min(widths), max(widths)) == pytest.approx((19, 21), abs=0.2)


def test_the_result_depends_only_on_the_generator(table2, texture, window):
    copy, cut = pickle.loads(pickle.dumps(table2)), window(texture, 64, [GRAIN])
    for seed, recipes in enumerate(zip(table2.recipes, copy.recipes, strict=True)):
        other, first, second = (
            run_steps(recipe.steps, cut, 64, 0, np.random.default_rng(each))
            for recipe, each in [(recipes[0], 99), (recipes[0], seed), (recipes[1], seed)]
        )
        assert np.array_equal(first.image, second.image) and np.array_equal(first.outlines, second.outlines)
        assert not np.array_equal(first.image, other.image)


def test_an_effect_is_as_common_away_from_grains_and_pooling_spreads_it(config, window):
    cut, rng = window(np.full((400, 400, 3), 230, np.uint8), 32, [GRAIN / 2]), np.random.default_rng(0)
    recipes = {"Pinus": {"steps": {"InvertImg": {"p": 1}}}, "Picea": {"steps": {}}}

    def inverted(taxon, grain, **changes):
        settings = config("tppol23", recipes=recipes, max_factor=1, **changes)
        plan = plan_augmentation(settings, ["Pinus", "Picea"], [10, 40])
        return np.mean([plan.apply(cut, 32, taxon, grain, rng).image.mean() < 100 for _ in range(400)])

    assert (inverted(0, 0), inverted(1, 0)) == (1, 0)
    assert inverted(None, None) == pytest.approx(0.2, abs=0.06)
    assert inverted(1, 0, pooled=True) == pytest.approx(0.5, abs=0.08)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("size", "box", "level"),
    [(64, [30, 30, 32, 31], 0), (65, [-40, -30, 120, 90], 255), (64, [-20, 50, 10, 80], 128), (96, None, 200)],
)
def test_odd_grains_and_blank_windows_pass_every_recipe(table2, size, box, level):
    far = ellipse_outline([3000, -2000, 3030, -1970])
    outlines = [ellipse_outline(box), far] if box else []

    def cut(margin):
        assert margin <= 3 * size
        return Patch(np.full((size + 2 * margin,) * 2 + (3,), level, np.uint8), [each + margin for each in outlines])

    for recipe in table2.recipes:
        patch = run_steps(recipe.steps, cut, size, 0 if box else None, np.random.default_rng(size))
        assert (patch.image.shape, patch.image.dtype, len(patch.outlines)) == ((size, size, 3), np.uint8, len(outlines))
        if box:
            grain, other = (np.diff(np.clip(bounds(each), 0, size).reshape(2, 2), axis=0) for each in patch.outlines)
            assert grain.min() > 0 and other.min() == 0
