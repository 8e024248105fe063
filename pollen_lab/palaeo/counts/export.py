"""Writes counts as a Tilia file."""

import logging
from pathlib import Path

from pollen_lab.palaeo import tilia
from pollen_lab.palaeo.counts.groups import NOT_POLLEN, UNGROUPED
from pollen_lab.palaeo.counts.table import Counts
from pollen_lab.palaeo.counts.taxa import usually_in_sum

log = logging.getLogger(__name__)

# Tilia's code, name, element and units for each of our columns.
_LABORATORY = {
    "volume_cm3": ("samp.quant", "Sample quantity", "volume", "ml"),
    "weight_g": ("samp.mass", "Sample quantity", "mass", "g"),
    "density_g_cm3": ("samp.dens", "Dry density", "density", "g/ml"),
    "tablets": ("spik.tab", "Spike tablets", "quantity added", "number"),
    "spores_per_tablet": ("spik.conc", "Spike tablets", "concentration", "grains/tablet"),
    "spores_per_tablet_sd": ("spik.sd", "Spike tablets", "standard deviation", "grains/tablet"),
    "markers_added": ("spik.add", "Spike", "quantity added", "number"),
    "marker_counted": ("spik", "Spike", "counted", "number"),
}


def write_tilia(path: Path, counts: Counts) -> None:
    samples, blank = counts.samples, [""] * tilia.FIRST_SAMPLE
    rows = [[*blank, *samples["depth"]], [*blank, *samples["sample"]]]
    if samples["age"].notna().any():
        rows.append(["#Chron1", "Age", "", "cal yr BP", "", "", "", *samples["age"]])
    units = "percent" if counts.are_percentages else "NISP"
    for number, (name, group) in enumerate(counts.groups.items(), 1):
        element = "" if group == NOT_POLLEN else "spore" if group in {"VACR", "BRYO", "AQBR", "FUNG"} else "pollen"
        rows.append(
            [f"t{number}", name, element, units, "", "", "" if group == UNGROUPED else group, *counts.values[name]]
        )
    for column, description in _LABORATORY.items():
        if samples[column].notna().any():
            rows.append([*description, "", "", "LABO", *samples[column]])
    tilia.write_spreadsheet(path, rows)
    in_sum = counts.in_sum
    if moved := [name for name, group in counts.groups.items() if in_sum[name] != usually_in_sum(name, group)]:
        log.warning(
            "%s holds groups, but no pollen sum. When you use it, set in_sum again for: %s.", path, ", ".join(moved)
        )
