defaults:
  - _self_
  - data: default
  - backbone: null # the model names its own
  - aug: basic
  - schedule: modern
  - trainer: auto
  - model: pollen_yolo # after the groups that a model may choose for itself
  - classifier: null # a second stage
  - logger: wandb
  - outline: null # the network of task=outline
  - task: detector
  - search: null
  - experiment: null # from the experiments folder
  - override hydra/sweeper: pollen_lab
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0 # of the weights and the draws; the split has data.split_seed
run_dir: null # null: a new folder under runs/
init_from: null # a run whose model and weights to start from; the taxa may differ
resume: null # an interrupted run to finish, with the settings stored in it

sweep_dir: null # null: a folder under sweeps/ that the same command finds again
sweep:
  title: Sweep
  workers: 1 # jobs at a time on this machine; in a search on a cluster, trials submitted together
  splits: null # that the table shows; null: test where there is one, else val
  per_taxon: false # a row per taxon in place of a row per config
  published: null # a file of experiments/published with the paper's figures
  trial: null # set by a search

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_dir}
    subdir: .
  job:
    chdir: false
