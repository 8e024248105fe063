_target_: hydra_plugins.pollen_lab_sweeper.PollenLabSweeper
params: null # an experiment's swept overrides
