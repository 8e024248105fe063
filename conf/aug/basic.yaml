# One quick recipe for all taxa. The operations are described in docs/augmentation.md.
name: basic
strength: 1.0  # multiplies every probability
max_factor: 8  # rarer taxa are drawn as often as the commonest, but no grain more often than this an epoch
clean_first_draw: false  # leave one draw per grain and epoch as it is
default:
  SquareSymmetry: {p: 1.0}
  Rotation: {p: 0.5, degrees: 180}
  Scaling: {p: 0.5, scale: [0.95, 1.05]}  # slight, because size tells taxa apart
  ToneJitter: {p: 0.8, brightness: 0.1, contrast: 0.15, colour: 0.04}
map_by_rank: false  # has no effect here, but lets a sweep over `aug` set it
