"""Plain torch modules: backbones, necks, heads, losses and detectors."""
