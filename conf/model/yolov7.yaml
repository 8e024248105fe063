# @package _global_
# YOLOv7, a baseline of the paper's Table 6.
model:
  name: yolov7
  _target_: pollen_lab.models.anchored.yolov7.YoloV7
  pretrained: false # there are no weights to load
