_target_: pollen_lab.models.lite.LiteBackbone
widths: [32, 64, 128, 128] # at strides 4, 8, 16 and 32
depths: [0, 2, 1, 0] # residual units in each of those stages
