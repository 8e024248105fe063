"""YOLO11: its own backbone, and a neck, head and loss that fit any backbone."""

from pollen_lab.models.yolo11.backbone import Yolo11Backbone
from pollen_lab.models.yolo11.model import Yolo11

__all__ = ["Yolo11", "Yolo11Backbone"]
