_target_: pollen_lab.models.backbones.TimmBackbone
name: mobilenetv3_large_100.ra_in1k
