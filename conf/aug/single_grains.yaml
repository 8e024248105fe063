# For the selector and the outline model, to which a grain's size and stain say nothing.
name: single_grains
strength: 1.0
max_factor: 1 # drawing the rarer class more often would pass more unsuitable grains
clean_first_draw: false
default:
  SquareSymmetry: {p: 1.0}
  Rotation: {p: 1.0, degrees: 180}
  Scaling: {p: 0.8, scale: [0.88, 1.1]}
  ToneJitter: {p: 0.9, brightness: 0.15, contrast: 0.3, colour: 0.05}
  ChannelMixing: {p: 0.3, share: 0.3}
map_by_rank: false  # has no effect here, but lets a sweep over `aug` set it
