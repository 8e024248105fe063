task:
  name: detector
  explained_grains: 8
  measure_cost: false
data:
  root: null
  crops: null
  backgrounds: null
  crop_scale: 1.0
  composed_fields: 400
  one_taxon: false
  planes: sharpest
  group: null
  split_seed: 0
  fold: null
  folds: 5
  um_per_px: null
  grain_px: 32.0
  scale: null
  tile: null
  background_share: 0.15
  augmented_set:
    split: null
    grains: 600
    draws_per_grain: 4
  slides:
    fields: 300
    size: 640
    um_per_px: 0.5
    seed: 0
  demo_minutes: 12.0
model:
  name: tofsi
  _target_: pollen_lab.models.yolo11.Yolo11
  pretrained: true
  scale: n
  backbone:
    _target_: pollen_lab.models.yolo11.Yolo11Backbone
    scale: n
classifier:
  backbone: mobilenetv3_large_100.ra_in1k
  side: 128
  other: []
  nonpollen_share: 0.3
  lr_factor: 0.5
  budget_share: 0.5
aug:
  name: basic
  strength: 1.0
  max_factor: 8
  clean_first_draw: false
  default:
    SquareSymmetry:
      p: 1.0
    Rotation:
      p: 0.5
      degrees: 180
    Scaling:
      p: 0.5
      scale:
      - 0.95
      - 1.05
    ToneJitter:
      p: 0.8
      brightness: 0.1
      contrast: 0.15
      colour: 0.04
schedule:
  name: modern
  epochs: null
  max_steps: null
  max_minutes: null
  default_steps: 10000
  optimizer: adamw
  lr: 0.002
  weight_decay: 0.05
  warmup: 0.05
  final_lr: 0.01
  clip_norm: 10.0
  ema: true
  batch_size: 32
  window: null
  workers: null
  validations: 10
trainer:
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto
  micro_batch: null
  memory_gb: null
  checkpoint_minutes: 1.0
logger:
  mode: offline
  project: pollen-lab
  entity: null
  group: null
seed: 0
run_dir: runs/first
init_from: null
