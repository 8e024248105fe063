import cv2
import numpy as np

from pollen_lab.imaging.focus import fused


def test_fusion_takes_each_part_from_the_plane_where_it_is_sharp():
    sharp = np.random.default_rng(0).integers(0, 256, (30, 61, 3), np.uint8).repeat(3, 0).repeat(3, 1)
    planes = np.stack([cv2.GaussianBlur(sharp, (0, 0), 4)] * 3)
    planes[0, :, :90], planes[2, :, 90:] = sharp[:, :90], sharp[:, 90:]
    error = np.abs(fused(planes).astype(int) - sharp)
    assert error[:, :60].mean() < 1 and error[:, 120:].mean() < 1


def test_fusion_keeps_a_blank_field():
    assert (fused(np.full((4, 3, 9, 3), 200, np.uint8)) == 200).all()
