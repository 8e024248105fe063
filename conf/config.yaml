defaults:
  - _self_
  - data: default
  - backbone: null # the model names its own
  - model: pollen_yolo
  - classifier: null # a second stage
  - aug: basic
  - schedule: modern
  - trainer: auto
  - logger: wandb
  - task: detector
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0 # of the weights and the draws; the split has data.split_seed
run_dir: null # null: a new folder under runs/
init_from: null # a run whose model and weights to start from; the taxa may differ
resume: null # an interrupted run to finish, with the settings stored in it

hydra:
  output_subdir: null
  run:
    dir: .
  job:
    chdir: false
