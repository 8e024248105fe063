# @package _global_
defaults:
  - override /backbone: yolo11

model:
  name: yolo11n
  _target_: pollen_lab.models.yolo11.Yolo11
  pretrained: false # true needs a backbone with published weights, such as backbone=resnet18
  scale: n # n, s, m, l or x
  backbone: ${backbone}
