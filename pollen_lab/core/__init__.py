"""Types and file handling that every layer shares."""
