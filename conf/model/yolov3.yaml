# @package _global_
# YOLOv3 on Darknet-53, a baseline of the paper's Table 6. Needs the mmdet extra.
model:
  name: yolov3
  _target_: pollen_lab.models.mmdetection.detector.MMDetector
  pretrained: false # there are no weights to load
  config: yolov3_d53_8xb8-ms-608-273e_coco
