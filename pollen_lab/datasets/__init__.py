"""Label formats, splits and generated slides."""
