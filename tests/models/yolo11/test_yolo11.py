import pytest
import torch
from torch.nn import functional as F
from torchvision.ops import box_iou, complete_box_iou_loss

from pollen_lab.models.detector import Target
from pollen_lab.models.yolo11 import Yolo11, Yolo11Backbone
from pollen_lab.models.yolo11.assigner import assign
from pollen_lab.models.yolo11.head import decode
from pollen_lab.models.yolo11.loss import detection_loss


def target(boxes, labels):
    return Target(torch.tensor(boxes, dtype=torch.float32).view(-1, 4), torch.tensor(labels, dtype=torch.long))


EMPTY = target([], [])
TOUCHING = [target([[3, 5, 45, 41], [21, 15, 63, 61]], [0, 2]), EMPTY, target([[31, 9, 50, 27]], [1])]


@pytest.fixture
def detector():
    torch.manual_seed(0)
    return Yolo11(3, Yolo11Backbone("n"), "n")


@pytest.fixture
def cells(detector):
    with torch.no_grad():
        return detector(torch.rand(3, 3, 64, 96))


def test_assignment_agrees_with_a_loop_over_grains(cells):
    boxes, (x, y) = decode(cells.side_logits, cells.centres, cells.strides), cells.centres.T
    wanted = {}
    for image, grains in enumerate(TOUCHING):
        overlap = box_iou(grains.boxes, boxes[image])
        alignment = cells.class_logits[image].sigmoid().T[grains.labels] ** 0.5 * overlap**6
        owner = {}
        for grain, (x1, y1, x2, y2) in enumerate(grains.boxes):
            inside = ((x > x1) & (x < x2) & (y > y1) & (y < y2)).nonzero()[:, 0]
            for cell in inside[alignment[grain, inside].argsort(descending=True)[:10]].tolist():
                if cell not in owner or overlap[grain, cell] > overlap[owner[cell], cell]:
                    owner[cell] = grain
        for cell, grain in owner.items():
            own = [other for other in owner if owner[other] == grain]
            quality = alignment[grain, cell] / alignment[grain, own].max() * overlap[grain, own].max()
            wanted[image, cell, int(grains.labels[grain])] = float(quality)
    found = {(int(i), int(c), int(label)): float(q) for i, c, _, label, q in zip(*assign(cells, TOUCHING), strict=True)}
    assert found == pytest.approx(wanted, rel=1e-3)


def test_loss_agrees_with_the_dense_definitions(cells):
    image, cell, boxes, labels, quality = positives = assign(cells, TOUCHING)
    scores = torch.zeros_like(cells.class_logits)
    scores[image, cell, labels] = quality
    predicted = decode(cells.side_logits, cells.centres, cells.strides)[image, cell]
    distances = ((boxes - cells.centres[cell].repeat(1, 2)).abs() / cells.strides[cell]).flatten()
    logits, lower = cells.side_logits[image, cell].flatten(0, 1), distances.long()
    focal = F.cross_entropy(logits, lower, reduction="none") * (lower + 1 - distances)
    focal += F.cross_entropy(logits, lower + 1, reduction="none") * (distances - lower)
    wanted = {
        "box": 7.5 * (complete_box_iou_loss(predicted, boxes) * quality).sum(),
        "cls": 0.5 * F.binary_cross_entropy_with_logits(cells.class_logits, scores, reduction="sum"),
        "dfl": 1.5 * (focal.view(-1, 4).mean(1) * quality).sum(),
    }
    torch.testing.assert_close(detection_loss(cells, positives), {k: v / quality.sum() for k, v in wanted.items()})


def test_targets_survive_class_probabilities_of_zero(cells):
    hopeless = cells._replace(class_logits=cells.class_logits - 200)
    torch.testing.assert_close(
        assign(hopeless, TOUCHING).quality.sum(), assign(cells, TOUCHING).quality.sum(), rtol=0.05, atol=0
    )


def test_hundreds_of_grains_smaller_than_a_stride_each_get_a_cell(detector):
    corners = torch.cartesian_prod(torch.arange(20), torch.arange(20)) * 8.0 + 0.5  # none holds a cell's centre
    grains = Target(torch.cat([corners, corners + 3], 1), torch.zeros(400, dtype=torch.long))
    positives = assign(detector(torch.rand(1, 3, 160, 160)), [grains])
    assert len(positives.boxes[positives.quality > 0].unique(dim=0)) == 400


@pytest.mark.parametrize("targets", [TOUCHING, [EMPTY] * 3], ids=["grains", "no grains"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gives_the_float32_loss_and_a_gradient_everywhere(detector, dtype, targets):
    images = torch.rand(3, 3, 64, 64).contiguous(memory_format=torch.channels_last)
    detector.to(memory_format=torch.channels_last)
    exact = detector.loss(images, targets)
    with torch.autocast("cpu", dtype):
        terms, candidates = detector.loss(images, targets), detector.predict(images)
    torch.testing.assert_close(terms, exact, rtol=0.1, atol=0)
    assert candidates.boxes.dtype == candidates.scores.dtype == torch.float32
    sum(terms.values()).backward()
    assert all(p.grad.isfinite().all() for p in detector.parameters())


def test_a_few_steps_find_the_grains(detector):
    images, targets = torch.rand(2, 3, 64, 64), TOUCHING[::2]
    optimiser = torch.optim.AdamW(detector.parameters(), 2e-3, fused=True)
    for _ in range(40):
        optimiser.zero_grad()
        sum(detector.loss(images, targets).values()).backward()
        optimiser.step()
    for boxes, scores, grains in zip(*detector.predict(images), targets, strict=True):
        assert box_iou(boxes[scores.argmax(0)[grains.labels]], grains.boxes).diag().min() > 0.6
