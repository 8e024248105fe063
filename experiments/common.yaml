# What all experiments share: equal optimiser steps, no pretrained weights, and a budget that two cores can finish.
# `schedule=paper` or `schedule.max_steps=N` replaces that budget.
hydra:
  mode: MULTIRUN

data:
  demo_minutes: null
model:
  pretrained: false
schedule:
  default_steps: 400
