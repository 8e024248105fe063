# @package _global_
# RTMDet-tiny. Needs the mmdet extra.
model:
  name: rtmdet
  _target_: pollen_lab.models.mmdetection.detector.MMDetector
  pretrained: false # there are no weights to load
  config: rtmdet_tiny_8xb32-300e_coco
