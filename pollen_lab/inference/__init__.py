"""Saved models and tiled prediction."""
