import time

import pytest
import torch

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.training.budget import Budget, learning_rate
from pollen_lab.training.demo_budget import with_demo_budget
from pollen_lab.training.hardware import choose_micro_batch


def settings(*overrides):
    return with_demo_budget(run_settings(compose(overrides)))


def test_the_paper_schedule_is_table_3_also_on_generated_slides():
    paper = settings("schedule=paper").schedule
    assert (paper.epochs, paper.batch_size, paper.workers, paper.optimizer, paper.window) == (200, 16, 4, "adam", 640)
    assert {learning_rate(paper, progress) for progress in (0, 0.3, 1)} == {0.001}
    assert not (paper.ema or paper.weight_decay or paper.clip_norm or paper.max_minutes)
    assert Budget.of(paper, 25_796, 0).steps == 322_450


def test_only_generated_slides_without_a_budget_get_the_demo_budget():
    assert settings().schedule.max_minutes < 15
    assert settings("schedule.max_steps=5").schedule.max_minutes is None
    assert settings("data.root=somewhere").schedule.max_minutes is None


def test_the_modern_rate_warms_up_and_decays():
    modern = settings().schedule
    rates = [learning_rate(modern, progress) / modern.lr for progress in (0, modern.warmup, 0.525, 1)]
    assert rates == pytest.approx([0.05, 1, 0.505, 0.01])


def test_a_time_budget_leaves_room_for_set_up_and_scoring():
    budget = Budget(steps=None, seconds=600, started=time.time() - 300, validation_seconds=50, setup_seconds=80)
    assert budget.closing_seconds == 80
    assert budget.progress(1) == pytest.approx(0.5, abs=0.02)
    assert budget.seconds_left(0.5) == pytest.approx(300, abs=10)
    budget.started -= 221
    assert budget.progress(1) == 1


def test_the_micro_batch_shrinks_with_the_memory():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 3), torch.nn.ReLU(), torch.nn.Conv2d(64, 4, 3))

    def fitting(megabytes):
        return choose_micro_batch(
            model, lambda trial: trial(torch.rand(2, 3, 66, 66)), 12, megabytes * 2**20, "32-true"
        )

    assert [fitting(megabytes) for megabytes in (1, 9, 100)] == [1, 4, 12]
