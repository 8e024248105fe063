# @package _global_
# The birch paper's network. It wants a GPU.
model:
  name: deeplabv3
  pretrained: true

outline:
  backbone: resnet50.a1_in1k # any timm model that can be dilated
  side: 250
  turns: 2
  scored_grains: 50

schedule:
  default_steps: 1500
  optimizer: adamw
  lr: 0.0005
