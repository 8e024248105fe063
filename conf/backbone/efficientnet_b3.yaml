_target_: pollen_lab.models.backbones.TimmBackbone
name: efficientnet_b3.ra2_in1k
