# @package _global_
# Names single grains. Learns from boxes, or from a folder of crops per taxon, and can follow any detector.
defaults:
  - /classifier/mobilenetv3
  - _self_
  - override /model: null

task:
  name: classifier
  explained_grains: 0
  measure_cost: false

model:
  name: classifier
