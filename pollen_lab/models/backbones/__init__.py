"""Backbones for YOLO11's neck and head."""

from pollen_lab.models.backbones.resnet import PollenResNet
from pollen_lab.models.backbones.timm_features import TimmBackbone

__all__ = ["PollenResNet", "TimmBackbone"]
