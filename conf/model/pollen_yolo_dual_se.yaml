# @package _global_
# Row 3 of the paper's Table 5: dual pooling with SE's excitation.
defaults:
  - pollen_yolo
  - _self_

model:
  name: pollen_yolo_dual_se

backbone:
  pooling: dual
  excitation: se
  adjustment: false
