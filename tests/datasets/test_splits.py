from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fields import Dataset, Field, Problem, grains_per_taxon
from pollen_lab.datasets.splits import training_splits


@pytest.fixture
def make(tmp_path):
    """A data set of unlike pictures, from each field's labels."""

    def dataset(labels, groups=None):
        fields = []
        for index, own in enumerate(labels):
            path = tmp_path / f"{index}.png"
            Image.fromarray(np.random.default_rng(index).integers(0, 255, (12, 12), np.uint8)).resize((48, 48)).save(
                path
            )
            grains = Detections.of([[0, 0, 9, 9]] * len(own), own)
            fields.append(Field(path, 48, 48, grains, {}, str(groups[index] if groups else index)))
        return Dataset(tmp_path, "coco", ["Pinus", "Betula", "Tilia"], {"all": fields}, [])

    return dataset


def names(fields):
    return {int(field.path.stem) for field in fields}


def test_eight_to_two_with_every_taxon_on_both_sides(make):
    dataset = make([[0, 0]] * 28 + [[0, 1]] * 10 + [[0, 2]] * 2 + [[]] * 10)
    results = [training_splits(dataset, seed).splits for seed in (0, 1, 2, 0)]
    for splits in results:
        assert len(splits["val"]) in (10, 11)
        assert names(splits["train"]) == set(range(50)) - names(splits["val"])
        assert grains_per_taxon(splits["val"], 3)[1:].tolist() == [2, 1]
    assert names(results[0]["val"]) == names(results[3]["val"]) != names(results[1]["val"])


def test_a_taxon_seen_once_is_trained_on(make):
    assert 0 in names(training_splits(make([[2]] + [[0]] * 4), 0).splits["train"])


def test_groups_stay_together(make):
    splits = training_splits(make([[0]] * 20, groups=[index // 4 for index in range(20)]), 0).splits
    assert len(splits["val"]) == 4 and len({field.group for field in splits["val"]}) == 1


def test_copies_stay_together_though_stratifying_would_part_them(make):
    dataset = make([[1], [1]] + [[0]] * 6)
    assert len(names(training_splits(dataset, 0).splits["val"]) & {0, 1}) == 1
    Image.open(dataset.fields[0].path).rotate(90).save(dataset.fields[1].path, "JPEG", quality=70)
    for seed in range(3):
        assert len(names(training_splits(dataset, seed).splits["val"]) & {0, 1}) != 1


def test_own_splits_are_kept_and_val_is_carved_from_train(make):
    dataset = make([[0]] * 12)
    first, second = dataset.fields[:10], dataset.fields[10:]
    own = replace(dataset, splits={"train": first, "val": second})
    assert training_splits(own, 0).splits == own.splits
    splits = training_splits(replace(dataset, splits={"train": first, "test": second}), 0).splits
    assert (len(splits["train"]), len(splits["val"]), splits["test"]) == (8, 2, second)


def test_folds_score_every_field_but_the_test_ones_once(make):
    dataset = make([[0], [1]] * 11)
    own = replace(
        dataset, splits={"train": dataset.fields[:15], "val": dataset.fields[15:20], "test": dataset.fields[20:]}
    )
    scored = [training_splits(own, 0, fold=fold).splits["val"] for fold in range(5)]
    assert sorted(name for fields in scored for name in names(fields)) == list(range(20))
    assert all(grains_per_taxon(fields, 2).tolist() == [2, 2] for fields in scored)


@pytest.mark.parametrize("seed", range(6))
def test_rare_taxa_do_not_draw_most_groups_into_val(make, seed):
    dataset = make([[0] * 5 + [1], [0] * 5 + [1, 2], [0] * 5 + [2]])
    assert len(training_splits(dataset, seed).splits["val"]) == 1
    assert len(training_splits(make([[0]] * 6, groups="aaaaab"), seed).splits["val"]) == 1


def test_groups_of_one_taxon_each_are_shared_out(make):
    splits = training_splits(make([[0], [0], [1], [1], [2], [2]]), 0).splits
    assert grains_per_taxon(splits["val"], 3).tolist() == [1, 1, 1]


def test_two_groups_are_enough(make):
    assert [len(split) for split in training_splits(make([[0], [1]]), 0).splits.values()] == [1, 1]


def test_an_image_that_fails_to_decode_becomes_a_problem(make):
    dataset = make([[0]] * 3)
    dataset.fields[1].path.write_bytes(b"")
    result = training_splits(dataset, 0)
    assert names(result.fields) == {0, 2}
    assert [(problem.kind, problem.file) for problem in result.problems] == [("damaged_image", "1.png")]


def test_val_does_not_stand_in_for_an_unreadable_train_split(make):
    dataset = make([[0]] * 3)
    broken = replace(dataset, splits={"val": dataset.fields}, problems=[Problem("bad_label", "train.json", "Cut.")])
    with pytest.raises(UserError, match=r"train\.json: Cut"):
        training_splits(broken, 0)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ("aaa", {}, "1 independent group"),
        ("abc", {"fold": 0}, "needs 5"),
        ("abc", {"fold": 5}, "no fold 5"),
        ("abc", {"val_share": 20}, "between 0 and 1"),
    ],
)
def test_impossible_splits_are_explained(make, groups, options, message):
    with pytest.raises(UserError, match=message):
        training_splits(make([[0]] * 3, groups), 0, **options)
