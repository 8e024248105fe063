"""Image operations and per-taxon recipes."""
