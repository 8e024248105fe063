import cv2
import numpy as np
import pytest

from pollen_lab.imaging.copies import Thumbnail, find_copies


def sparse_field(seed, grains=1):
    """The same vignetting and dust every time, with fresh noise and a few small grains."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:300j, -1:1:400j]
    image = 220 - 30 * (x**2 + y**2)
    for dust in np.random.default_rng(99).integers(20, 280, (12, 2)).tolist():
        cv2.circle(image, dust, 8, 120, -1)
    for centre in random.integers(20, 280, (grains, 2)).tolist():
        cv2.circle(image, centre, 6, 150, -1)
    return np.dstack([(image + random.normal(0, 2, image.shape)).astype(np.uint8)] * 3)


def copies(images):
    return find_copies([Thumbnail.of(np.ascontiguousarray(image)) for image in images])


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: image[:, ::-1],
        np.rot90,
        lambda image: np.rot90(image[::-1]),
        lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], cv2.IMREAD_COLOR),
        lambda image: cv2.resize(image, (256, 256)),
        lambda image: cv2.convertScaleAbs(image, alpha=0.8),
        lambda image: image[6:, :-8],
    ],
)
def test_a_changed_copy_is_found(change):
    assert copies([sparse_field(0), sparse_field(1), change(sparse_field(0))]) == [(0, 2)]


def test_fields_that_differ_by_one_grain_are_no_copies():
    assert copies([sparse_field(seed) for seed in range(10)]) == []


def test_lone_grains_are_not_stretched_onto_each_other():
    fields = [np.full((200, 200, 3), 220, np.uint8) for _ in range(3)]
    for step, field in enumerate(fields):
        cv2.circle(field, (90 + 3 * step, 100), 20 + step, (90, 90, 90), -1)
    assert copies(fields) == []


def test_blank_fields_are_copies_only_when_identical():
    blanks = [np.random.default_rng(seed).integers(200, 205, (200, 200, 3), np.uint8) for seed in (0, 1, 0)]
    assert copies(blanks) == [(0, 2)]


def test_copies_are_found_across_blocks():
    images = list(np.random.default_rng(0).integers(0, 255, (260, 24, 24, 3), np.uint8))
    assert copies([*images, images[3][::-1]]) == [(3, 260)]


def test_no_images():
    assert copies([]) == []
