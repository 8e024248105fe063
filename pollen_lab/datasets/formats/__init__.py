"""One module per label format. Each has `read(folder) -> Labels`, and leaves all cleaning to its caller."""
