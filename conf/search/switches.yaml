# @package _global_
# For model=pollen_yolo.
defaults:
  - learning_rate
  - _self_

search:
  space:
    backbone.depth: {choices: [18, 50, 152]}
    backbone.pooling: {choices: [average, dual]}
    backbone.excitation: {choices: [none, se, dpeb]}
    backbone.adjustment: {choices: [false, true]}
