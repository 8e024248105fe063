# @package _global_
# YOLOv4, a baseline of the paper's Table 6.
model:
  name: yolov4
  _target_: pollen_lab.models.anchored.yolov4.YoloV4
  pretrained: false # there are no weights to load
