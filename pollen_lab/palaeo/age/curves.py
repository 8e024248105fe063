"""Radiocarbon calibration curves: from `POLLEN_LAB_CURVES`, or fetched once into the user's cache."""

import io
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import cache_folder, read_text

log = logging.getLogger(__name__)

CALENDAR = "calendar"
BY_RBACON_CODE = (CALENDAR, "intcal20", "marine20", "shcal20")
SITE = "https://intcal.org/curves/"
SHA256 = {
    "intcal20": "974a66649f2ac8a53e6c99e256b019ac6982f999b12dcf7193162d4c1c09168e",
    "marine20": "3ce3741050016b6febeced357c334df39cf75356c28d4ae8e1c935be5ee3f168",
    "shcal20": "e214d987bc4dbddfbc91c0aca4573a71db22a17c93d8bc55fa609bb58ae39b0d",
}
YEARS = np.arange(-15.0, 55_002.0)


@dataclass(frozen=True)
class Curve:
    """Radiocarbon age and its standard deviation in each of `YEARS` (cal BP)."""

    age: np.ndarray
    sd: np.ndarray


def load_curve(name: str) -> Curve:
    path = _find(name)
    try:
        rows = np.loadtxt(io.StringIO(read_text(path).replace(",", " ")), usecols=(0, 1, 2), ndmin=2)
    except ValueError as error:
        raise UserError(f"{path} is not a calibration curve ({error}). Fetch it again from {SITE}.") from error
    years, ages, sds = rows[np.argsort(rows[:, 0])].T
    if not len(years) or years[0] > 0 or years[-1] < YEARS[-2]:
        raise UserError(f"{path} does not reach from 0 to 55,000 cal BP. Fetch it again from {SITE}.")
    # Past the old end, radiocarbon ages go on rising. After AD 1955, bomb carbon makes them negative.
    beyond = np.maximum(YEARS - years[-1], 0) + 200 * np.minimum(YEARS + 5, 0)
    return Curve(np.interp(YEARS, years, ages) + beyond, np.interp(YEARS, years, sds))


def _find(name: str) -> Path:
    file_name = f"{name}.14c"
    if folder := os.environ.get("POLLEN_LAB_CURVES"):
        for path in Path(folder).glob("*"):
            if path.name.lower() == file_name:
                return path
        raise UserError(f"POLLEN_LAB_CURVES is {folder}, which has no {file_name}. Save {SITE}{file_name} there.")
    path = cache_folder() / "curves" / file_name
    if not path.exists():
        import pooch

        log.info("Fetching %s from %s, once.", file_name, SITE)
        try:
            pooch.retrieve(SITE + file_name, SHA256[name], file_name, path.parent)
        except (OSError, ValueError) as error:
            raise UserError(
                f"{SITE}{file_name} could not be fetched, or is not the published curve ({type(error).__name__}). "
                "Save it in a folder, and name that folder in POLLEN_LAB_CURVES."
            ) from error
    return path
