"""Each pixel operation of Table 2, as its recipe sets it up, has the property that its name promises."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from pollen_lab.augment.mappings import pixel_centres, rotation
from pollen_lab.augment.operations.catalogue import build_operation
from pollen_lab.augment.patch import Aim, bounds, ellipse_outline
from pollen_lab.augment.recipe import Step, run_steps

SIZE = 128
GRAIN = ellipse_outline([20, 20, 84, 52])
INSIDE = Aim(GRAIN, SIZE, SIZE).mask() > 0
X, Y = pixel_centres(SIZE, SIZE).transpose(2, 0, 1)


@pytest.fixture
def photo(texture):
    return texture[:SIZE, :SIZE].astype(float)


@pytest.fixture
def run(table2, window):
    """The results of one step of a recipe, for several seeds."""

    def run(taxon, name, image, draws=4, outlines=(GRAIN,)):
        recipe = next(recipe for recipe in table2.recipes if recipe.name == taxon)
        step = next(step for step in recipe.steps if type(step.transform).__name__ == name)
        cut = window(np.round(image).astype(np.uint8), SIZE, outlines)
        return np.array([run_steps([step], cut, SIZE, 0, np.random.default_rng(s)).image for s in range(draws)], float)

    return run


def grey(plane):
    return np.dstack([np.broadcast_to(plane, (SIZE, SIZE))] * 3).astype(float)


def waves(period):
    return grey(128 + 20 * np.cos(2 * np.pi * X / period))


def roughness(image, where=...):
    return np.abs(ndimage.laplace(image.mean(axis=2)))[where].mean()


def converted(image, code):
    return cv2.cvtColor(np.round(image).astype(np.uint8), code).astype(float)


DOT = grey(255 * ((X == 64.5) & (Y == 64.5)))
DISC = grey(np.where(np.hypot(X - 64, Y - 64) < 30, 80, 200))


def spread_of_dot(image):
    """The standard deviations across and along the smear, and its direction. It must not have moved."""
    weights, places = image[..., 0].ravel(), np.stack([X.ravel(), Y.ravel()])
    np.testing.assert_allclose(np.average(places, axis=1, weights=weights), 64.5, atol=0.1)
    variances, axes = np.linalg.eigh(np.cov(places, aweights=weights, ddof=0))
    return *np.sqrt(np.abs(variances)), axes[:, 1]


@pytest.mark.parametrize(
    ("taxon", "name", "across", "along"),
    [
        ("Asteraceae", "GaussianBlur", (1.35, 1.55), (1.35, 1.55)),
        ("Corylus", "GaussianBlur", (0.4, 2), (0.4, 2)),
        ("Brassicaceae", "MotionBlur", (0, 0.4), (1.1, 1.7)),
        ("Elaeagnaceae", "MotionBlur", (0, 0.4), (0.8, 2.3)),
        ("Lamiaceae", "AdvancedBlur", (0.1, 0.65), (1.1, 2)),
        ("Zygophyllaceae", "ShakeBlur", (0.35, 1.2), (0.8, 2.7)),
    ],
)
def test_blurs_spread_a_dot_in_place(run, taxon, name, across, along):
    for result in run(taxon, name, DOT):
        narrow, wide, _ = spread_of_dot(result)
        assert across[0] <= narrow <= across[1] and along[0] <= wide <= along[1]


@pytest.mark.parametrize("angle", [0, 0.6, 2.0])
def test_directional_blur_follows_the_grain(run, angle):
    outline = ellipse_outline([-30, -12, 30, 12]) @ rotation(angle).T + 64
    for result in run("Hippophae", "LongAxisBlur", DOT, outlines=[outline]):
        assert abs(spread_of_dot(result)[2] @ rotation(angle)[:, 0]) > 0.99


@pytest.mark.parametrize("angle", [0.7, 2.2])
def test_the_long_axis_of_a_slanting_grain_is_found_from_its_box(run, photo, angle):
    true = Aim(ellipse_outline([-36, -14, 36, 14]) @ rotation(angle).T + 64, SIZE, SIZE)
    image = np.where(true.mask()[..., None], photo, 230)
    boxed = [ellipse_outline(bounds(true.outline))]
    for taxon, name in [("Hippophae", "LongAxisBlur"), ("Pinus", "AirSacEnhancement")]:
        expected, found = (run(taxon, name, image, outlines=each) for each in ([true.outline], boxed))
        assert np.abs(found - expected).sum() < 0.2 * np.abs(expected - image).sum()
    assert abs(np.cos(Aim(boxed[0], SIZE, SIZE).as_seen_in(image.astype(np.uint8)).long_axis - angle)) > 0.995


@pytest.mark.parametrize(("taxon", "name"), [("Gentianaceae", "LocalBlur"), ("Ostrya", "LocalTint")])
def test_local_effects_hit_the_grain_and_spare_the_far_field(run, photo, taxon, name):
    for change in np.abs(run(taxon, name, photo) - photo):
        assert change[INSIDE].mean() > 1.5 and change[110:].max() <= 1


def test_selective_blur_spares_edges(run):
    image = DISC + grey(np.random.default_rng(0).normal(0, 4, (SIZE, SIZE)))
    edge = np.abs(np.hypot(X - 64, Y - 64) - 30) < 1.5
    for result in run("Ulmus", "SelectiveBlur", image):
        assert roughness(result, X < 25) < 0.3 * roughness(image, X < 25) and np.abs(result - image)[edge].max() <= 1


def test_a_focus_stack_is_sharp_on_the_grain_or_on_the_glass(run, photo):
    top = np.hypot(X - 52, Y - 36) < 8
    ratios = [roughness(each, top) / roughness(each, Y > 70) for each in run("Ranunculaceae", "FocusStack", photo, 12)]
    assert min(ratios) < 0.5 and max(ratios) > 2


@pytest.mark.parametrize(
    ("taxon", "name", "gains"),
    [
        ("Lycopodiaceae", "HighFrequencyBoost", {64: (0.98, 1.03), 4: (1.4, 2.5)}),
        ("Cyperaceae", "HybridFilter", {64: (0.97, 1.03), 10: (0.1, 0.5), 4: (0.8, 2)}),
        ("Salix", "FrequencySpatialEnhancement", {64: (0.98, 1.04), 8: (1.3, 2.1), 3: (1.25, 2)}),
        ("Picea", "PyramidFusion", {64: (0.95, 1.01), 12: (0.6, 0.95), 3: (0.48, 0.82)}),
    ],
)
def test_frequency_responses(run, taxon, name, gains):
    for period, (low, high) in gains.items():
        for result in run(taxon, name, waves(period)):
            assert low < result.std() / waves(period).std() < high


def test_air_sacs_are_the_ends_of_the_grain(run, photo):
    for result in run("Pinus", "AirSacEnhancement", photo):
        for end in (INSIDE & (X < 38), INSIDE & (X > 66)):
            assert roughness(result, end) > 1.3 * roughness(photo, end)
        assert np.abs(result - photo)[(np.abs(X - 52) < 4) | (Y > 60)].max() <= 1


def test_morphology_takes_the_extreme_of_3_by_3(run, photo):
    expected = {extreme(photo, (3, 3, 1)).tobytes() for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)}
    assert {result.tobytes() for result in run("Poaceae", "DilateOrErode", photo, 8)} == expected


def test_the_skeleton_of_a_bar_is_its_middle_line(run):
    bar = grey(np.where(np.abs(Y - 64.5) < 2, 100, 200))
    for result in run("Zygophyllaceae", "SkeletonEnhancement", bar):
        assert set(np.nonzero((result < bar)[:, 8:-8])[0]) == {64}


def test_clahe_raises_local_contrast(run, photo):
    assert all(roughness(result) > 1.3 * roughness(photo) for result in run("Gentianaceae", "CLAHE", photo))


def test_noise_levels(run, photo):
    noise = run("Brassicaceae", "SensorNoise", photo) - photo
    assert 10 * np.log10((photo**2).mean() / (noise**2).mean()) == pytest.approx(25, abs=0.1)
    light = run("Ostrya", "SensorNoise", photo) - photo
    assert (
        light.std() == pytest.approx(np.sqrt(0.5**2 + 1 / 12), abs=0.02) and abs(light.mean()) < 0.01
    )  # with rounding
    for result in run("Daphne", "PoissonGaussianNoise", grey(np.select([X < 40, X < 80], [20, 110], 200))):
        dark, middle, bright = result[:, :40].var(), result[:, 40:80].var(), result[:, 80:].var()
        assert bright - middle == pytest.approx(middle - dark, rel=0.15) and bright > 3 * dark
        assert dark - (middle - dark) * 20 / 90 == pytest.approx(2**2, abs=0.8)


@pytest.mark.parametrize(("taxon", "limit"), [("Corylus", 0.15), ("Salix", 0.1)])
def test_occlusion_covers_a_limited_share_of_any_grain(run, taxon, limit):
    covered = (run(taxon, "Occlusion", grey(220), 20) < 200)[..., 0]
    shares = covered[:, INSIDE].mean(axis=1)
    assert shares.min() > 0.01 and 0.7 * limit < shares.max() <= limit
    small = ellipse_outline([44, 28, 60, 44])
    covered = (run(taxon, "Occlusion", grey(220), 20, [GRAIN, small]) < 200)[..., 0]
    assert covered[:, Aim(small, SIZE, SIZE).mask() > 0].mean(axis=1).max() <= limit


@pytest.mark.parametrize("taxon", ["Betulaceae", "Ranunculaceae"])
def test_inversion(run, photo, taxon):
    assert (run(taxon, "InvertImg", photo) == 255 - photo).all()


@pytest.mark.parametrize(("taxon", "limits"), [("Apiaceae", (7.5, 25.5, 25.5)), ("Salix", (5, 20, 20))])
def test_hsv_jitter_fills_its_limits(run, photo, taxon, limits):
    before = converted(photo, cv2.COLOR_RGB2HSV)
    results = run(taxon, "HueSaturationValue", photo, 25)
    largest = np.abs([np.median(converted(each, cv2.COLOR_RGB2HSV) - before, axis=(0, 1)) for each in results]).max(0)
    assert (largest <= np.add(limits, 1)).all() and (largest >= np.multiply(limits, 0.7)).all()


def test_saturation_and_brightness_fill_their_limits(run, photo):
    def chroma(taxon):
        return np.ptp(run(taxon, "ColorJitter", photo, 25), axis=3).mean(axis=(1, 2)) / np.ptp(photo, axis=2).mean()

    gains = run("Juglandaceae", "ToneJitter", photo, 100).mean(axis=(1, 2, 3)) / photo.mean()
    assert (gains.min(), gains.max()) == pytest.approx((0.9, 1.1), abs=0.025)
    assert (chroma("Chenopodiaceae").min(), chroma("Chenopodiaceae").max()) == pytest.approx((0.8, 1.2), abs=0.05)
    assert chroma("Poaceae").min() > 1.05


def test_histogram_matching_makes_the_channels_alike(photo, window):
    step = Step("", 1, build_operation("HistogramNormalisation", {"blend": [1, 1]}, "test"))
    bent = (255 * (photo / 255) ** (0.7, 1, 1.4)).astype(np.uint8)
    result = run_steps([step], window(bent, SIZE, []), SIZE, None, np.random.default_rng(0)).image
    assert np.ptp(np.percentile(result, [5, 25, 50, 75, 95], axis=(0, 1)), axis=1).max() <= 2


def test_normalisation_approaches_the_standard(run, photo):
    for result in run("Lycopodiaceae", "ColourNormalisation", photo):
        for measure, standard in [(np.mean, 180), (np.std, 30)]:
            before, after = (np.abs(measure(each, axis=(0, 1)) - standard) for each in (photo, result))
            assert (after < 0.55 * before).all()


def test_white_point_makes_the_glass_neutral(run):
    result = run("Elaeagnaceae", "WhitePoint", DISC * (1.1, 1, 0.8))[0]
    assert np.ptp(result[0, 0]) <= 1 and result[0, 0].mean() == pytest.approx(200 * 2.9 / 3, abs=1)


def test_lab_enhancement_raises_contrast_and_chroma(run, photo):
    before = converted(photo, cv2.COLOR_RGB2Lab)
    for result in run("Hippophae", "LabEnhancement", photo):
        after = converted(result, cv2.COLOR_RGB2Lab)
        assert after[..., 0].std() > 1.03 * before[..., 0].std()
        assert after[..., 2].mean() - 128 > 1.08 * (before[..., 2].mean() - 128)


def test_channels_mix_separate_and_shift(run, photo):
    assert (run("Lamiaceae", "ChannelMixing", DISC) == DISC).all()
    for result in run("Lamiaceae", "ChannelMixing", photo):
        assert np.ptp(result, axis=2).mean() < 0.95 * np.ptp(photo, axis=2).mean()
    for result in run("Zygophyllaceae", "ChannelSeparation", photo):
        assert np.diff(result).std(axis=(0, 1)).min() > 1.4 * np.diff(photo).std(axis=(0, 1)).max()
        assert result.mean(axis=2).std() == pytest.approx(photo.mean(axis=2).std(), rel=0.02)
    for change in run("Picea", "RGBShift", photo) - photo:
        assert np.ptp(change, axis=(0, 1)).max() <= 1 and np.ptp(change[0, 0]) > 0 and np.abs(change).max() <= 15
    for result in run("Cyperaceae", "ChannelOffset", DOT):
        red, green, blue = (np.subtract(ndimage.center_of_mass(result[..., index]), 64) for index in range(3))
        assert 0.2 < np.abs(red).max() <= 3 and not green.any() and blue == pytest.approx(-red, abs=0.05)


def test_crossed_polars_light_a_ring_in_four_arcs(run):
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    for result in run("Pinus", "PolarisedLight", DISC):
        ring = ndimage.map_coordinates(result.mean(axis=2), 63.5 + 32 * np.stack([np.sin(angles), np.cos(angles)]))
        assert np.abs(np.fft.rfft(ring - ring.mean())).argmax() == 4 and result[0, 0, 0] < 170


def test_uneven_light_is_smooth_and_keeps_the_mean(run):
    for result in run("Pinus", "UnevenLight", grey(150)):
        assert np.ptp(result) > 10 and np.abs(np.diff(result, axis=0)).max() <= 1
        assert result.mean() == pytest.approx(150, abs=0.5)


def test_relief_shades_slopes_from_changing_sides_and_leaves_flat_ground(run):
    changes = (run("Daphne", "ReliefLighting", DISC, 8) - DISC)[..., 0]
    sides = changes[:, :, :64].sum(axis=(1, 2)) - changes[:, :, 64:].sum(axis=(1, 2))
    assert not changes[:, :20].any() and sides.min() < -300 and sides.max() > 300
