# Do the recipes help, and does it matter which taxon gets which?
defaults:
  - common
  - _self_
  - override /model: yolo11n

sweep:
  title: Augmentation study
hydra:
  sweeper:
    params:
      aug: none,basic,tppol23,pooled
      seed: 0,1,2
