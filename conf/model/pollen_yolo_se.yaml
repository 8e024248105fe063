# @package _global_
# Row 4 of the paper's Table 5: average pooling with SE's excitation.
defaults:
  - pollen_yolo
  - _self_

model:
  name: pollen_yolo_se

backbone:
  pooling: average
  excitation: se
  adjustment: false
