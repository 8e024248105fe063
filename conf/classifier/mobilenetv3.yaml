# @package _global_
# TOFSI's second stage, which names each grain from its own pixels at full resolution.
model:
  pretrained: true

classifier:
  backbone: mobilenetv3_large_100.ra_in1k # any timm model
  side: 128 # of one plane's view of a grain, in pixels
  other: [] # taxa to pool as Other
  nonpollen_share: 0.3 # boxes put on debris, per labelled grain
  lr_factor: 0.5 # times schedule.lr
  budget_share: 0.5 # of schedule.max_minutes, when the detector is trained in the same run
