"""Picking, outlining and measuring single grains."""
