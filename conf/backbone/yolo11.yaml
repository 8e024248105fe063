_target_: pollen_lab.models.yolo11.Yolo11Backbone
scale: ${model.scale}
