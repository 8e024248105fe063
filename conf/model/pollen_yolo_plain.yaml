# @package _global_
# Row 2 of the paper's Table 5: a plain ResNet.
defaults:
  - pollen_yolo
  - _self_

model:
  name: pollen_yolo_plain

backbone:
  pooling: none
  excitation: none
  adjustment: false
