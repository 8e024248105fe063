import albumentations as A
import cv2
import numpy as np
import pytest
from skimage.draw import polygon2mask

from pollen_lab.augment.mappings import Resampling, pixel_centres, rotation
from pollen_lab.augment.operations.base import Warp
from pollen_lab.augment.operations.catalogue import OURS, build_operation
from pollen_lab.augment.patch import Aim, bounds, ellipse_outline
from pollen_lab.augment.recipe import Step, run_steps

SIZE = 96
GRAIN = ellipse_outline([-22, -14, 22, 14]) @ rotation(0.5).T + (28, 70)  # near a corner
NEIGHBOUR = np.array([[60.0, 20], [84, 20], [84, 44], [60, 44]])  # long edges, which have to bend
OUTLINES = [GRAIN, NEIGHBOUR]
AIM = Aim(ellipse_outline([24, 30, 72, 66]), SIZE, SIZE)
WARPS = [name for name, cls in OURS.items() if issubclass(cls, Warp)]


def drawn(outline, side):
    return polygon2mask((side, side), outline[:, ::-1] - 0.5)


@pytest.fixture(scope="module")
def masks(window):
    """Red is the grain, and green its neighbour."""
    red, green = (drawn(4 * outline, 4 * SIZE).reshape(SIZE, 4, SIZE, 4).mean(axis=(1, 3)) for outline in OUTLINES)
    image = np.pad(np.dstack([red, green, 0 * red]) * 255, [(250, 250), (250, 250), (0, 0)])
    return window(image.round().astype(np.uint8), SIZE, OUTLINES)


def step(name, **parameters):
    return Step(name, 1, build_operation(name, parameters, "test"))


def assert_outlines_fit(patch):
    assert patch.image.shape == (SIZE, SIZE, 3) and len(patch.outlines) == 2
    box = np.array(bounds(patch.outlines[0]))
    assert box.min() > -0.01 and box.max() < SIZE + 0.01, "the grain left the view"
    ys, xs = np.nonzero(patch.image[..., 0] > 127)
    np.testing.assert_allclose(box, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)
    for channel, outline in enumerate(patch.outlines):
        wrong = drawn(outline, SIZE) != (patch.image[..., channel] > 127)
        assert wrong.sum() < 0.25 * cv2.arcLength(outline.astype(np.float32), True)  # the mean error in pixels


def test_an_ellipse_has_exactly_its_box():
    box = [0.1, -7.3, 33.7, 1000.9]
    assert list(bounds(ellipse_outline(box))) == box


@pytest.mark.parametrize("name", WARPS)
def test_a_warp_moves_outlines_with_pixels(name, masks):
    patches = [run_steps([step(name)], masks, SIZE, 0, np.random.default_rng(seed)) for seed in range(4)]
    for patch in patches:
        assert_outlines_fit(patch)
    assert any((patch.image != masks(0).image).any() for patch in patches)


def test_the_warps_of_each_recipe_do_so_together(table2, masks):
    for recipe in [*table2.recipes, table2.default]:
        steps = [step for step in recipe.steps if isinstance(step.transform, Warp)]
        for seed in range(3):
            assert_outlines_fit(run_steps(steps, masks, SIZE, 0, np.random.default_rng(seed)))


@pytest.mark.parametrize("name", WARPS)
def test_the_margin_shows_real_surroundings_and_is_no_wider_than_needed(name, texture, window):
    resampling = Resampling(step(name).transform.draw(AIM, np.random.default_rng(1)), SIZE, SIZE)
    cut, margin = window(texture, SIZE, []), resampling.margin
    tight, wide, short = (
        resampling.move_image(cut(each).image, each).astype(int) for each in (margin, 200, max(margin - 3, 0))
    )
    assert np.abs(tight - wide).max() <= 2
    assert margin < 3 or np.abs(short - wide).max() > 2


def test_flips_are_exact_and_ask_for_no_margin(texture, window):
    cut = window(texture, SIZE, [GRAIN - 20])  # partly outside
    image = cut(0).image
    expected = {np.rot90(each, turns).tobytes() for each in (image, image.swapaxes(0, 1)) for turns in range(4)}

    def results(*steps):
        def without_margin(margin):
            assert margin == 0
            return cut(0)

        rng = np.random.default_rng(0)
        return {run_steps(steps, without_margin, SIZE, 0, rng).image.tobytes() for _ in range(60)}

    assert results(step("SquareSymmetry")) == expected
    assert results(step("Mirror", direction="horizontal")) == {image[:, ::-1].tobytes()}
    assert results(step("Mirror", direction="vertical")) == {image[::-1].tobytes()}
    assert len(results(step("Mirror"))) == 3


def matrices(name, **parameters):
    transform, rng = step(name, **parameters).transform, np.random.default_rng(0)
    found = np.array([Resampling(transform.draw(AIM, rng), SIZE, SIZE).matrix for _ in range(100)])
    return found / found[:, 2:, 2:]


def spans(values, low, high):
    slack = (high - low) / 10
    return low - 1e-6 <= min(values) < low + slack and high - slack < max(values) <= high + 1e-6


def test_straight_warps_span_their_ranges():
    turns = matrices("Rotation", degrees=20)
    assert spans(np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0])), -20, 20)
    assert spans(matrices("Translation")[:, 0, 2], -9.6, 9.6)
    assert spans(matrices("Scaling")[:, 0, 0], 0.7, 1.3)
    assert set(matrices("MultiScale")[:, 0, 0]) == {0.5, 0.71, 1.41, 2}
    assert spans(matrices("GrainCrop", area=(0.7, 1))[:, 0, 0] ** -2, 0.7, 1)
    middle = matrices("GrainCrop", area=(0.64, 0.64), place="middle")
    np.testing.assert_allclose(middle[:, 0], [[1.25, 0, -12]] * 100)
    flips = matrices("FlipCrop")[:, [0, 1], [0, 1]]
    assert (flips.min(axis=1) < -1).all() and spans(flips[:, 0] ** -2, 0.8, 1)


def test_a_crop_keeps_its_clearance_around_the_grain():
    assert matrices("GrainCrop", area=(0.1, 0.1), clearance=0.25)[:, 0, 0] == pytest.approx(SIZE / (48 * 1.25))


@pytest.mark.parametrize(("name", "views"), [("TiltedSlide", 100), ("CornerPerspective", 100), ("MultiView", 8)])
def test_perspective_makes_parallel_lines_meet(name, views):
    vanishing = matrices(name)[:, 2, :2]
    assert np.abs(vanishing).max(axis=1).min() > 0 and len(np.unique(vanishing, axis=0)) == views


def offsets(name, aim=AIM, **parameters):
    return step(name, **parameters).transform.draw(aim, np.random.default_rng(0))[0].offsets


@pytest.mark.parametrize("name", ["Elastic", "GridWarp", "SplineWarp", "SphericalProjection", "VolumeView"])
def test_bending_is_no_affine_map(name):
    design = np.c_[pixel_centres(SIZE, SIZE).reshape(-1, 2), np.ones(SIZE**2)]
    field = offsets(name).reshape(-1, 2)
    assert np.abs(field - design @ np.linalg.lstsq(design, field, rcond=None)[0]).max() > 1


def test_elastic_offsets_have_the_spread_of_smoothed_uniform_noise():
    expected = 50 / np.sqrt(3) / (2 * np.sqrt(np.pi) * 5)
    assert offsets("Elastic", Aim(AIM.outline, 400, 400)).std() == pytest.approx(expected, rel=0.1)


def test_a_sphere_swells_the_centre_and_a_dome_slides_its_top():
    sphere, dome = offsets("SphericalProjection"), np.linalg.norm(offsets("VolumeView"), axis=2)
    assert sphere[48, 60, 0] < 0 < sphere[48, 36, 0] and np.abs(sphere[:8]).max() < 1e-3
    assert dome[48, 48] > 0.95 * dome.max() > 2 and not dome[:24].any()


def test_turning_does_not_inflate_a_round_grains_box_in_an_albumentations_pipeline():
    pipeline = A.Compose(
        [OURS["Rotation"](p=1)], A.BboxParams("pascal_voc"), A.KeypointParams("xy", remove_invisible=False), seed=0
    )
    mask = drawn(ellipse_outline([40, 40, 60, 60]), SIZE).astype(np.uint8)
    result = pipeline(image=np.dstack([mask] * 3), mask=mask, bboxes=[[40, 40, 60, 60]], keypoints=[[49.5, 49.5]])
    x1, y1, x2, y2 = result["bboxes"][0]
    centre = np.argwhere(result["mask"]).mean(axis=0)[::-1]
    assert (x2 - x1, y2 - y1) == pytest.approx((20, 20), abs=0.15)
    np.testing.assert_allclose([result["keypoints"][0], [(x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2]], [centre] * 2, atol=0.2)
