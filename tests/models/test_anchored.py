import pytest
import torch

from pollen_lab.models.anchored.assigners import Grains, assign_by_shape, assign_by_transport
from pollen_lab.models.anchored.grid import Grid, Output, by_anchor
from pollen_lab.models.detector import Target

GRID = Grid(torch.empty(1, 3, 96, 160))


def grains_of(*boxes_by_image):
    return Grains.of([Target(torch.tensor(boxes).float(), torch.arange(len(boxes))) for boxes in boxes_by_image])


def untrained_output(images=1):
    boxes = GRID.boxes(torch.tensor(0.5), torch.tensor(1.0)).repeat(images, 1, 1)
    return Output(GRID, torch.zeros(images, boxes.shape[1], 5 + 8), boxes)


def test_slots_follow_the_order_of_the_maps():
    maps = [torch.zeros(1, 3 * 2, 96 // stride, 160 // stride) for stride in (8, 16, 32)]
    maps[1][0, 2 * 2, 3, 7] = 1  # third anchor of stride 16
    slot = by_anchor(maps, 2)[0, :, 0].argmax()
    assert GRID.slots_at(torch.tensor([7.5 * 16, 3.5 * 16]).expand(9, 2))[5] == slot
    assert untrained_output().boxes[0, slot].tolist() == [120 - 36, 56 - 73, 120 + 36, 56 + 73]


def test_yolov4_takes_the_anchors_that_fit_in_the_centre_cell():
    slots = assign_by_shape(grains_of([[50, 20, 90, 60]]), GRID).slots
    assert GRID.sizes[slots].tolist() == [[19, 36], [40, 28], [36, 75], [76, 55]]
    assert GRID.cells[slots].tolist() == [[8, 5], [8, 5], [4, 2], [4, 2]]


def test_yolov7_takes_as_many_slots_as_its_overlaps_sum_to():
    grain = [50.0, 22, 90, 62]
    output = untrained_output()
    output.boxes[:] = 0
    exact = GRID.slots_at(torch.tensor([[70.0, 42], [78, 42], [70, 34]])[:, None].expand(3, 9, 2))[:, 2]
    output.boxes[0, exact] = torch.tensor(grain)
    assert sorted(assign_by_transport(grains_of([grain]), output).slots.tolist()) == sorted(exact.tolist())


@pytest.mark.parametrize(
    "assign", [lambda g: assign_by_shape(g, GRID), lambda g: assign_by_transport(g, untrained_output(2))]
)
def test_every_grain_gets_a_slot_of_its_own(assign):
    tiny, sliver, corner, twin = [3, 3, 5, 5], [0, 90, 160, 92], [158, 94, 160, 96], [40, 20, 80, 60]
    positives = assign(grains_of([tiny, sliver, corner, twin, twin], [twin]))
    assert positives.labels[positives.images == 0].unique().tolist() == [0, 1, 2, 3, 4]
    assert positives.labels[positives.images == 1].unique().tolist() == [0]
    assert len(torch.stack([positives.images, positives.slots]).unique(dim=1).T) == len(positives.slots)
