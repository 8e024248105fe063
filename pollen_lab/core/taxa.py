"""When two names mean one taxon."""

import unicodedata

NONPOLLEN = "Nonpollen"  # the class of debris and empty slide, which is never counted
OTHER = "Other"  # pollen of taxa that are not told apart
ANY_POLLEN = "Pollen"  # the one class of a detector that names no taxa


def tidy_name(name: str) -> str:
    """The name without stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def taxon_key(name: str) -> str:
    """Equal for `Pinus`, `pinus ` and `PINUS`."""
    return tidy_name(name).casefold()
