# @package _global_
# Optuna's TPE over the settings in `space`, scored on validation.
hydra:
  mode: MULTIRUN

data:
  demo_minutes: null
schedule:
  default_steps: 400
sweep:
  title: Search
  splits: [val]

search:
  trials: 20 # finished, pruned or failed; raise it to go on with a study
  metric: map50_95
  prune: true # stop a trial that falls below the median of earlier ones
  startup_trials: 5 # drawn at random and never pruned
  space: # any override: `low` and `high`, with `log` if wanted, or `choices`
    schedule.lr: {low: 0.0002, high: 0.01, log: true}
