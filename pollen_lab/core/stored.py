"""JSON files that carry a format version."""

from pathlib import Path

from pydantic import BaseModel

from pollen_lab.core.errors import Model, UserError, validated
from pollen_lab.core.files import read_json, write_json


def read_stored(file: Path, kind: type[Model]) -> Model:
    content, known = read_json(file), kind.model_fields["format_version"].default
    version = content.get("format_version") if isinstance(content, dict) else None
    if version != known:
        raise UserError(f"{file} has format version {version}; this release reads {known}. Upgrade pollen-lab.")
    return validated(kind, content, f"{file} is damaged:")


def write_stored(file: Path, content: BaseModel) -> None:
    write_json(file, content.model_dump(mode="json"))
