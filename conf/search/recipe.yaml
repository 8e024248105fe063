# @package _global_
defaults:
  - learning_rate
  - _self_

search:
  space:
    aug.strength: {low: 0.0, high: 2.0}
    schedule.weight_decay: {low: 0.001, high: 0.2, log: true}
