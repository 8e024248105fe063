# Table 3 of the Pollen-YOLO paper, and nothing that it does not list.
defaults:
  - modern
  - _self_

name: paper
epochs: 200
batch_size: 16
workers: 4
lr: 0.001
optimizer: adam
window: 640

weight_decay: 0.0
warmup: 0.0
final_lr: 1.0
clip_norm: null
ema: false
validations: ${.epochs}
