_target_: pollen_lab.models.backbones.TimmBackbone
name: resnet50.a1_in1k
