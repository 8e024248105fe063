# @package _global_
# The smallest EfficientDet. Needs the effdet extra.
model:
  name: efficientdet_d0
  _target_: pollen_lab.models.efficientdet.EfficientDet
  pretrained: false # true starts the backbone from ImageNet weights
  variant: efficientdet_d0 # d0 to d5
