# Pollen-Lite's: Muon, which bears a high learning rate, for a few minutes.
defaults:
  - modern
  - _self_

name: lite
optimizer: muon
lr: 0.01
default_steps: 6000
validations: 5
