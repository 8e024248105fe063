"""Self-contained HTML pages. Every value is escaped, and pictures are embedded."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import jinja2

from pollen_lab.core.files import write_text


def embedded(picture: Path) -> str:
    return f"data:{mimetypes.guess_type(picture)[0]};base64,{base64.b64encode(picture.read_bytes()).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Renders a file of `templates/`, where `{{ path | embedded }}` gives the `src` of a picture."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pollen_lab.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["embedded"] = embedded
    write_text(path, environment.get_template(template).render(values))
