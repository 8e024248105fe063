# @package _global_
# Pollen-YOLO, the last row of the paper's Table 5.
defaults:
  - override /backbone: pollen_senet

model:
  name: pollen_yolo
  _target_: pollen_lab.models.yolo11.Yolo11
  pretrained: false # true starts the ResNet from ImageNet weights
  scale: n # size of the neck and head: n, s, m, l or x
  backbone: ${backbone}
