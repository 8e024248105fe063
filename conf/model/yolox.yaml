# @package _global_
# YOLOX-s. Needs the mmdet extra.
model:
  name: yolox
  _target_: pollen_lab.models.mmdetection.detector.MMDetector
  pretrained: false # there are no weights to load
  config: yolox_s_8xb8-300e_coco
