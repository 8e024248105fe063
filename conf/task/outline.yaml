# @package _global_
# Outlines single grains. Learns from masks or polygons, or without data.root from generated grains.
defaults:
  - _self_
  - override /outline: light
  - override /model: null
  - override /aug: single_grains

task:
  name: outline
  explained_grains: 0
  measure_cost: false

data:
  group: sample
  demo_minutes: null # a model of generated grains is for real use, so its budget is not cut

schedule:
  batch_size: 16
  validations: 1
