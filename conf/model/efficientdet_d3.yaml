# @package _global_
# EfficientDet-D3, a baseline of the paper's Table 6. Needs the effdet extra.
model:
  name: efficientdet_d3
  _target_: pollen_lab.models.efficientdet.EfficientDet
  pretrained: false # true starts the backbone from ImageNet weights
  variant: efficientdet_d3 # d0 to d5
  anchor_scale: 3 # smallest anchor, in strides; at the published 4, none fits a 20 px grain
