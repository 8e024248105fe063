# @package _global_
# Faster R-CNN on ResNet-50 with an FPN. Needs the mmdet extra.
model:
  name: faster_rcnn
  _target_: pollen_lab.models.mmdetection.detector.MMDetector
  pretrained: false # true starts the backbone from ImageNet weights
  config: faster-rcnn_r50_fpn_1x_coco
