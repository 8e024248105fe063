"""Reading YAML within limits."""

from pathlib import Path
from typing import Any

import yaml

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_text, require_within

MAX_BYTES = 500_000  # also with its aliases written out, by which a few lines can stand for billions of values
MAX_DEPTH = 50


def read_yaml(path: Path, loader: type[yaml.BaseLoader | yaml.SafeLoader] = yaml.SafeLoader) -> Any:
    require_within(path, MAX_BYTES, "a YAML file")
    text = read_text(path)
    try:
        _require_small(path, text)
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def _require_small(path: Path, text: str) -> None:
    size = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []  # each open list or mapping's anchor, and the size at its start
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += anchored[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            anchored[event.anchor] = MAX_BYTES  # if it holds itself
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        if size > MAX_BYTES or len(opened) > MAX_DEPTH:
            raise UserError(
                f"{path} is over the limit for a YAML file: {MAX_BYTES / 10**6:g} MB with its aliases written out, "
                f"and {MAX_DEPTH} levels. Simplify it."
            )
