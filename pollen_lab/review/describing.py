"""What the page is told, as JSON."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.counting.reviewed.decisions import About, State
from pollen_lab.counting.reviewed.grains import Grain, grain_id
from pollen_lab.inference.card import read_card
from pollen_lab.inference.runtimes.converted import SOURCE_WEIGHTS_FILE
from pollen_lab.inference.stages import classifier_folder
from pollen_lab.review.desk import Desk
from pollen_lab.review.exporting import CROPS, FIELDS, Exported
from pollen_lab.review.fields import Field

Json = dict[str, Any]


def overview(desk: Desk, since: int | None) -> Json:
    """With the grains that have changed after the edit `since`. A drawn one that was taken back is null."""
    ledger = desk.ledger
    news: Json = {"key": desk.key, "edit": ledger.log.last_edit, "notices": list(ledger.publisher.notices.values())}
    if since == ledger.log.last_edit:
        return news
    decisions = [] if since is None else ledger.log.since(since)
    changed = {grain_id(one): ledger.grains.get(grain_id(one)) for one in decisions if one.about == About.GRAIN}
    return news | {
        "folder": str(desk.folder),
        "name": desk.folder.name,
        "samples": desk.origin.samples["sample"].tolist(),
        "taxa": ledger.tables.taxa,
        "tallies": desk.shelves.tallies(),
        "has_model": bool(desk.origin.model),
        "measured": [sizes.taxon for sizes in desk.sizes],
        "changed": {name: one and grain(desk, one) for name, one in changed.items()},
    }


def grain(desk: Desk, one: Grain) -> Json:
    frame, answer = desk.origin.images[one.image], one.answer
    guesses = [(answer.best_taxon, answer.score), (answer.runner_up, answer.runner_up_score)] if answer else []
    model = answer and {"taxon": answer.taxon, "guesses": [(taxon, score) for taxon, score in guesses if taxon]}
    return {
        **{
            name: getattr(one, name) for name in ("id", "image", "box", "taxon", "plane", "state", "verdict", "version")
        },
        "sample": frame.scan.sample,
        "field": desk.fields.of(one).id,
        "crop": desk.pictures.around(one.image, one.box),
        "planes": frame.planes,
        "um_per_px": frame.um_per_px,
        "model": model,
        "size": next(filter(None, (sizes.described(one) for sizes in desk.sizes)), None),
    }


def field(desk: Desk, one: Field) -> Json:
    frame, grains = desk.origin.images[one.image], desk.fields.members(one)
    corner = "" if one.region == (0, 0, *frame.size) else " x{} y{}".format(*one.region)
    return {
        **vars(one),
        "name": one.image.removeprefix(f"{frame.scan.sample}/") + corner,
        "sample": frame.scan.sample,
        "planes": frame.planes,
        "um_per_px": frame.um_per_px,
        "ticked": desk.fields.is_ticked(one),
        "counted": sum(member.counted for member in grains),
        "open": sum(member.state == State.OPEN for member in grains),
    }


def seen(desk: Desk, where: Field, neighbours: Mapping[str, np.ndarray]) -> list[Json]:
    """`shift` brings a grain from its own image into this one."""
    belonging = {one.id for one, _ in desk.fields.belonging(where, neighbours)}
    return [
        {"grain": grain(desk, one), "shift": np.subtract(box, one.box)[:2].tolist(), "belongs": one.id in belonging}
        for one, box in desk.fields.in_view(where, neighbours)
    ]


def audit(desk: Desk) -> Json | None:
    if not desk.audit:
        return None
    rows = json.loads(desk.audit.precision(desk.ledger).to_json(orient="records"))
    return {"seed": desk.audit.seed, "sample": desk.audit.sample, "taxa": rows}


def exported(desk: Desk, result: Exported) -> Json:
    """With the commands that train on it."""
    commands = []
    if result.fields:
        group = " data.group=folder" if result.samples > 1 else ""
        root = _override("data.root", result.folder / FIELDS)
        commands.append(f"pollen-lab train {_parent(desk.origin.model)} {root}{group}")
    if result.crops:
        root = _override("data.root", result.folder / CROPS)
        scale = f" data.um_per_px={result.um_per_px:g}" if result.um_per_px else ""
        commands.append(f"pollen-lab train task=classifier {root} data.crops=true{scale}")
    summary = f"{result.fields:,} wholly checked field(s) and {result.crops:,} crop(s) are in {result.folder}"
    return {"summary": summary, "commands": commands}


def _parent(model: Path | None) -> str:
    """An export cannot be trained further. Two kinds of parent bring settings that `init_from` does not."""
    if not model or not (model / SOURCE_WEIGHTS_FILE).is_file():
        return "model=pollen_lite"
    kind = "tofsi" if classifier_folder(model) else read_card(model).model.get("name")
    return (f"model={kind} " if kind in ("tofsi", "pollen_lite") else "") + _override("init_from", model)


def _override(name: str, path: Path) -> str:
    return shlex.quote(f"{name}={path.as_posix()}")
