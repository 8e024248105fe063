"""Shares of species from the sizes of their grains, after Theuerkauf et al. (2024)."""
