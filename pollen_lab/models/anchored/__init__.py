"""YOLOv4 and YOLOv7, which predict offsets from the same nine anchors."""
