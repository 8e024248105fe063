_target_: pollen_lab.models.backbones.TimmBackbone
name: resnet18.a1_in1k
