"""JSON files that carry a format version."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from pollen_lab.core.errors import UserError, explained
from pollen_lab.core.files import read_json, write_json

Stored = TypeVar("Stored", bound=BaseModel)


def read_stored(file: Path, kind: type[Stored]) -> Stored:
    content, known = read_json(file), kind.model_fields["format_version"].default
    version = content.get("format_version") if isinstance(content, dict) else None
    if version != known:
        raise UserError(f"{file} has format version {version}; this release reads {known}. Upgrade pollen-lab.")
    try:
        return kind(**content)
    except ValidationError as error:
        raise UserError(f"{file} is damaged: {explained(error)}") from error


def write_stored(file: Path, content: BaseModel) -> None:
    write_json(file, content.model_dump(mode="json"))
