import cv2
import numpy as np
import pytest
import tifffile

from pollen_lab.imaging.focus import sharpness
from pollen_lab.imaging.reading import ImageError, read_planes
from pollen_lab.imaging.stacks import Stack


@pytest.fixture
def path(tmp_path):
    sharp = np.random.default_rng(0).integers(1, 256, (100, 60, 3), np.uint8)
    planes = np.stack([cv2.GaussianBlur(sharp, (0, 0), blur) for blur in (4, 3, 2, 1, 0.5, 1.5, 2.5)])
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", compression="jpeg", rowsperstrip=16)
    return tmp_path / "a.tif"


def test_only_what_is_looked_at_is_decoded(path):
    stack, whole = Stack.read(path), read_planes(path)
    assert stack.sharpest() == sharpness(whole).argmax() == 4
    near = stack.planes_near(np.array([[10, 50, 30, 60]]), margin=0.5)
    assert np.array_equal(near[:, 40:70], whole[:, 40:70]) and not near[0, :32].any()
    assert np.array_equal(stack.planes(), whole)


def test_damage_is_blamed_on_the_file_whenever_it_is_met(path):
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[1]
    content = path.read_bytes()
    path.write_bytes(content[:offset] + bytes(20) + content[offset + 20 :])
    with pytest.raises(ImageError, match=r"a\.tif"):
        Stack.read(path).planes()


@pytest.mark.realdata
def test_the_shortlist_holds_the_sharpest_plane_of_real_stacks(real_data):
    paths = [*real_data.glob("birch_stacks/*/*.tif"), *real_data.glob("tofsi_fields/*.tiff")]
    assert len(paths) == 32
    assert [Stack.read(path).sharpest() for path in paths] == [sharpness(read_planes(path)).argmax() for path in paths]
