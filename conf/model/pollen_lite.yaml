# @package _global_
# Our own detector and recipe for CPUs. Scale, windows and tiles follow from the data.
defaults:
  - override /backbone: lite
  - override /aug: lite
  - override /schedule: lite

model:
  name: pollen_lite
  _target_: pollen_lab.models.lite.PollenLite
  pretrained: false # true needs a backbone with published weights, such as backbone=resnet18
  width: 64 # of the one map that the head reads
  backbone: ${backbone}

data:
  grain_px: null
  tile: 768

trainer:
  export_int8: true
