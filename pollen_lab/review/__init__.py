"""The page on which an expert checks a count, and its server."""
