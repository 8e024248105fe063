# How much does the paper's order, splitting after augmentation, flatter its validation scores?
# `val` is the augmented images held out; `test` is the data's own untouched images.
defaults:
  - common
  - _self_
  - override /model: yolo11n
  - override /aug: tppol23

sweep:
  title: Leakage study
  splits: [val, test]
hydra:
  sweeper:
    params:
      data.augmented_set.split: before,after
      seed: 0,1,2
