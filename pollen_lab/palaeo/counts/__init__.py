"""Count tables as people keep them: their layouts, their samples' laboratory data, and their taxa."""
