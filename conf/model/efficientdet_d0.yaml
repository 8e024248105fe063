# @package _global_
# The smallest EfficientDet. Needs the effdet extra.
model:
  name: efficientdet_d0
  _target_: pollen_lab.models.efficientdet.EfficientDet
  pretrained: false # true starts the backbone from ImageNet weights
  variant: efficientdet_d0 # d0 to d5
  anchor_scale: 3 # smallest anchor, in strides; at the published 4, none fits a 20 px grain
