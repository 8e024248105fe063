_target_: pollen_lab.models.backbones.TimmBackbone
name: ??? # any timm model with feature maps, such as convnext_nano
