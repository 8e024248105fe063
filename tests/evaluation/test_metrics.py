from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pollen_lab.core.detections import Detections
from pollen_lab.evaluation.metrics import score
from pollen_lab.evaluation.outcomes import Outcome

TAXA = ["a", "b", "c", "d"]


def coco_precision(outcomes):
    def annotations(part):
        rows = [
            (n, g.boxes[i], g.labels[i], g.scores[i])
            for n, o in enumerate(outcomes)
            for g in [getattr(o, part)]
            for i in range(len(g))
        ]
        return [
            {"id": i + 1, "image_id": n, "category_id": int(label), "score": float(s), "iscrowd": 0, "area": 1600}
            | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]}
            for i, (n, box, label, s) in enumerate(rows)
        ]

    truth = COCO()
    images = [{"id": n} for n in range(len(outcomes))]
    truth.dataset = {
        "info": {},
        "images": images,
        "categories": [{"id": n} for n in range(4)],
        "annotations": annotations("truth"),
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(annotations("found")), "bbox")
    evaluation.params.maxDets = [10_000]
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][:, :, [0, 1, 3], 0, 0]


@pytest.mark.parametrize("grain_counts", [[10, 0, 10], [5] * 12, [700, 20]], ids=["few", "usual", "dense"])
def test_average_precision_agrees_with_pycocotools(noisy_outcomes, grain_counts):
    outcomes = noisy_outcomes(grain_counts)
    outcomes[-1] = replace(outcomes[-1], found=Detections.empty())
    outcomes.append(replace(outcomes[0], truth=Detections.empty()))
    ours, theirs = score(outcomes, TAXA), coco_precision(outcomes)
    assert ours["map50"] == pytest.approx(theirs[0].mean(), abs=1e-6)
    assert ours["map50_95"] == pytest.approx(theirs.mean(), abs=1e-6)
    assert ours["per_class"]["d"]["map50"] == pytest.approx(theirs[0, :, 2].mean(), abs=1e-6)


def test_scores_at_the_best_threshold():
    boxes = [[x, 0, x + 10, 10] for x in range(0, 100, 20)]
    truth = Detections.of(boxes[:4], [0, 0, 0, 1])
    found = Detections.of([*boxes[:2], *boxes[3:], boxes[2]], [0, 0, 1, 0, 2], [0.9, 0.8, 0.7, 0.2, 0.95])
    scores = score([Outcome(Path("x"), truth, found, Detections.empty())], TAXA[:3])
    assert 0.2 < scores["threshold"] <= 0.7
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx((1, (2 / 3 + 1) / 2, (0.8 + 1) / 2))
    assert scores["confusion"] == [[2, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert scores["per_class"]["c"]["map50"] is None
    assert scores["per_class"]["c"]["false_positives"] == 1


def test_confusion_and_recall_share_one_threshold(noisy_outcomes):
    scores = score(noisy_outcomes([50, 50]), TAXA, threshold=0.4)
    counts = np.array(scores["confusion"])
    assert scores["per_class"]["a"]["recall"] == counts[0, 0] / counts[0].sum()
    assert scores["per_class"]["a"]["precision"] == counts[0, 0] / counts[:, 0].sum()


def test_no_detections_score_zero_and_no_grains_score_nothing(noisy_outcomes):
    (outcome,) = noisy_outcomes([8])
    assert score([replace(outcome, found=Detections.empty())], TAXA)["map50"] == 0
    assert score([replace(outcome, truth=Detections.empty())], TAXA)["map50"] is None
