"""From the stored findings to the files of a finished count."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.tables import write_table
from pollen_lab.counting import folder, tables
from pollen_lab.counting.labels import labelled_images, write_labels
from pollen_lab.counting.positions import Position
from pollen_lab.counting.reference import Reference
from pollen_lab.counting.sample import Placed, put_together, repeated_fields
from pollen_lab.counting.scans import Frame, Scan
from pollen_lab.counting.searching import Search


@dataclass(frozen=True)
class Results:
    search: Search
    reference: Reference | None
    samples: pd.DataFrame  # the columns that precede the counts
    positions: Mapping[Scan, Position]

    def write(self, scans: Sequence[Scan], frames: Sequence[Frame], faults: Mapping[Scan, str]) -> list[str]:
        """Returns what the user should know of the results."""
        card, store, naming = self.search.card, self.search.store, self.search.naming
        files: dict[str, dict[Frame, Path]] = defaultdict(dict)
        for frame, file in store.files(frames).items():
            files[frame.scan.sample][frame] = file
        by_sample = defaultdict(list)
        for scan in scans:
            by_sample[scan.sample].append(scan)
        notes, grain_tables, image_tables, labelled = list(self._model_notes(frames)), [], [], []
        for sample in self.samples["sample"]:
            placed = put_together(store.load(files[sample]), self.positions, self.search)
            grain_tables.append(tables.grain_rows(placed, card.taxa, naming, store.record.settings.pictures))
            image_tables.append(tables.image_rows(by_sample[sample], placed, faults))
            notes += self._sample_notes(sample, placed, grain_tables[-1])
            labelled += labelled_images(placed, naming) if store.record.settings.pictures else []
        grains = pd.concat([table for table in grain_tables if len(table)] or grain_tables, ignore_index=True)
        images = pd.concat(image_tables, ignore_index=True)
        if store.record.settings.pictures:
            write_labels(self._file(folder.LABELS), store.record.scans, labelled, card.taxa)
            for crop in grains["crop"][~grains["counted"]]:
                (store.folder / crop).unlink(missing_ok=True)
        else:
            images["overview"] = ""
        self._write_tables(grains[grains["counted"]][tables.GRAIN_COLUMNS], images)
        return notes + _position_notes(images)

    def _file(self, name: str) -> Path:
        return folder.CountFolder(self.search.store.folder).model_file(name)

    def _write_tables(self, grains: pd.DataFrame, images: pd.DataFrame) -> None:
        taxa, samples = self.search.card.taxa, tables.with_unreadable(self.samples, images)
        counts = tables.tally(grains, images, taxa)
        repeated = ["sample", "image", "taxon", "best_taxon", "runner_up"]  # a category is made safe only once
        write_table(self._file(folder.GRAINS_FILE), grains.astype(dict.fromkeys(repeated, "category")))
        write_table(self._file(folder.IMAGES_FILE), images)
        if self.reference:
            intervals = tables.corrected_rows(counts, taxa, self.reference.confusion)
            corrected = intervals.pivot(index="sample", columns="taxon", values="corrected").astype("Int64")
            write_table(self._file(folder.INTERVALS_FILE), intervals)
            write_table(
                self._file(folder.CORRECTED_FILE),
                samples.join(corrected.reindex(counts.index, columns=taxa), on="sample"),
            )
        write_table(self._file(folder.COUNTS_FILE), samples.join(counts, on="sample"))

    def _model_notes(self, frames: Sequence[Frame]) -> Iterator[str]:
        card = self.search.card
        if not self.reference:
            yield "No reference.json fits this model, so counts are not corrected and unusual samples are not flagged."
        if card.um_per_px is None:
            yield "The model's µm/px is not known, so scans are not rescaled: they must match its training images."
        elif unknown := sum(frame.um_per_px is None for frame in frames):
            yield (
                f"{unknown} of {len(frames)} frames state no µm/px, and are taken to have the model's "
                f"{card.um_per_px:g}. If they do not, count them with --um-per-px."
            )

    def _sample_notes(self, sample: str, placed: Sequence[Placed], grains: pd.DataFrame) -> Iterator[str]:
        if repeated := repeated_fields(placed):
            yield (
                "{} and {} seem to show one field, and both are counted. ".format(*repeated[0])
                + "If they are focal planes, end their names in z1, z2 and so on."
            )
        if self.reference and placed:
            whole, taxa = grains[grains["counted"] & ~grains["at_edge"]], self.search.card.taxa
            sizes = np.sqrt((whole["x2"] - whole["x1"]) * (whole["y2"] - whole["y1"])) * whole["model_scale"]
            labels = pd.Index(taxa).get_indexer(whole["taxon"]) % (len(taxa) + 1)
            looks = np.array([one.findings.appearance for one in placed])
            if differences := self.reference.differences(
                looks, labels, sizes.to_numpy(float), whole["grain_score"].to_numpy()
            ):
                yield f"Sample {sample} is unlike the training data: {'; '.join(differences)}. Check its grains."


def _position_notes(images: pd.DataFrame) -> list[str]:
    fields = images[images["position"].notna() & (images["position"] != "exact")]
    fields = fields[fields["sample"].duplicated(keep=False)]
    meanings = {
        "unknown": "Stage positions are unknown, or show no overlap, in: {}. If their fields overlap, grains there are "
        "counted twice. Put positions in the names, as in `x5600 y10250`, or give --positions.",
        "stated": "The pictures show no overlap between fields, so stage positions are taken as stated in: {}.",
    }
    affected = {basis: fields["sample"][fields["position"] == basis].unique() for basis in meanings}
    return [meanings[basis].format(", ".join(samples)) for basis, samples in affected.items() if len(samples)]
