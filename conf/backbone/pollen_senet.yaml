# The backbone of Pollen-YOLO.
_target_: pollen_lab.models.backbones.PollenResNet
depth: 152 # 18, 34, 50, 101 or 152
pooling: dual # dual (Eq. 2-5), average, or none
excitation: dpeb # dpeb (Eq. 6-10), se, or none, which leaves out the pooling too
adjustment: true # the multi-scale deformable block after each stage (Eq. 11-15)
