"""Lightning training and the run folder."""
