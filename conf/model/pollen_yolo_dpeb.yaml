# @package _global_
# Row 5 of the paper's Table 5: dual pooling with DPEB.
defaults:
  - pollen_yolo
  - _self_

model:
  name: pollen_yolo_dpeb

backbone:
  pooling: dual
  excitation: dpeb
  adjustment: false
