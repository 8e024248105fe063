"""The figures of a core. Each module has one function that takes a verb from its input files to its output folder."""
