# @package _global_
# A small U-Net for CPUs, which has no pretrained weights.
model:
  name: outline
  pretrained: false

outline:
  backbone: null # a timm model makes it DeepLabV3
  side: 96 # of a view, in pixels
  turns: 12 # views that vote on an outline
  scored_grains: 150 # generated for each of val and test, when there is no data.root

schedule:
  default_steps: 4000
  optimizer: muon
  lr: 0.008
