import json

import optuna
import pytest

from pollen_lab.training.sweeps.record import record_stop
from pollen_lab.training.sweeps.search import Search, SearchOptions, trial_overrides

SPACE = {"schedule.lr": {"low": 1e-4, "high": 0.1, "log": True}, "backbone.adjustment": {"choices": [False]}}
OPTIONS = SearchOptions(trials=3, metric="map50", prune=True, startup_trials=1, space=SPACE)


def test_a_killed_trial_is_taken_up_again(tmp_path):
    (trial,) = Search(tmp_path, "study", OPTIONS).next_trials(1)
    again, new = Search(tmp_path, "study", OPTIONS).next_trials(2)
    assert again.params == trial.params != new.params
    assert trial_overrides(trial)[1] == "backbone.adjustment=false"


def test_a_weak_trial_is_pruned_a_failed_one_counts_and_test_scores_do_not(tmp_path):
    search = Search(tmp_path, "study", OPTIONS)
    good, weak, broken = search.next_trials(3)
    search.report(good.number, 0.5, {"val/map50": 0.8})
    (tmp_path / "good").mkdir()
    (tmp_path / "good" / "run.json").write_text('{"stage": "finished"}')
    (tmp_path / "good" / "metrics.json").write_text(json.dumps({"map50": 0.1, "other_splits": {"val": {"map50": 0.9}}}))
    search.close(good, tmp_path / "good")
    with pytest.raises(optuna.TrialPruned):
        Search(tmp_path, "study", OPTIONS).report(weak.number, 0.5, {"val/map50": 0.2})
    record_stop(tmp_path / "weak", "pruned", "")
    search.close(weak, tmp_path / "weak")
    search.close(broken, tmp_path / "broken")
    assert [trial.state.name for trial in search.study.trials] == ["COMPLETE", "PRUNED", "FAIL"]
    assert search.study.best_value == 0.9 and not search.next_trials(1)
