# @package _global_
# Two stages: a one-class detector on the fused planes, then a classifier on each grain's sharpest planes.
# Any model can be the detector. The original is `model=faster_rcnn classifier=mobilenetv3`.
defaults:
  - yolo11n
  - /classifier/mobilenetv3
  - _self_

model:
  name: tofsi
