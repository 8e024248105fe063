# @package _global_
# A detector from mmdetection's zoo, or from your own config file. Needs the mmdet extra.
model:
  name: mmdet
  _target_: pollen_lab.models.mmdetection.detector.MMDetector
  pretrained: false # true works for a ResNet backbone
  config: rtmdet_tiny_8xb32-300e_coco # a zoo config's name, or the path of a Python config
