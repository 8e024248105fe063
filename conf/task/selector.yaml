# @package _global_
# Picks the grains that can be measured. Learns from crops in folders called suitable and unsuitable.
defaults:
  - _self_
  - override /model: null
  - override /aug: single_grains

task:
  name: selector
  explained_grains: 0
  measure_cost: false

model:
  name: selector
  pretrained: true

classifier:
  backbone: resnet18.a1_in1k # any timm model
  side: 96 # of the view, which is zoomed to the grain; the paper shows the whole crop at 224
  other: []
  nonpollen_share: 0.0
  lr_factor: 1.0
  budget_share: 0.5

data:
  crops: true
  group: sample

schedule:
  default_steps: 1200
  optimizer: adamw
  lr: 0.001
  batch_size: 32
  validations: 1 # the last model is kept, so that the scores are not those of the luckiest one
