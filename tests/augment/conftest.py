from functools import cache

import cv2
import numpy as np
import pytest
import yaml

from pollen_lab.augment.patch import Patch
from pollen_lab.augment.plan import plan_augmentation
from pollen_lab.core.files import read_text, shipped_folder


@pytest.fixture(scope="session")
def config():
    """A file of conf/aug, with some keys replaced."""
    read = cache(lambda name: yaml.safe_load(read_text(shipped_folder("conf") / "aug" / f"{name}.yaml")))
    return lambda name, /, **changes: read(name) | changes


@pytest.fixture(scope="session")
def table2(config):
    recipes = config("tppol23")["recipes"]
    return plan_augmentation(config("tppol23"), list(recipes), [recipe["grains"] for recipe in recipes.values()])


@pytest.fixture(scope="session")
def window():
    """The `cut` of a square window in the middle of an image, with outlines given in the window's coordinates."""

    def make(image, size, outlines):
        def cut(margin):
            start = (len(image) - size) // 2 - margin
            assert start >= 0, "the margin exceeds the image"
            part = image[start : start + size + 2 * margin, start : start + size + 2 * margin]
            part.flags.writeable = False
            return Patch(part, [outline + margin for outline in outlines])

        return cut

    return make


@pytest.fixture(scope="session")
def texture():
    """Brownish, with detail at every scale, and clear of black and white."""
    rng = np.random.default_rng(0)
    grey = sum(cv2.GaussianBlur(rng.normal(0, 30 * sigma, (512, 512)), (0, 0), sigma) for sigma in (0.7, 2, 5))
    return (grey[..., None] + rng.normal((160, 130, 100), 2, (512, 512, 3))).round().astype(np.uint8)
