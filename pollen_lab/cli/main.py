"""Finds the verbs, and turns a user's mistake into a short message and status 2."""

import importlib
import io
import logging
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pollen_lab.cli import verbs
from pollen_lab.core.errors import UserError


def build_app(wanted: str | None) -> typer.Typer:
    """The application, holding only the wanted verb if that is one, so that it starts quickly."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="From microscope images of pollen to a dated diagram.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(verbs.__path__)]
    for name in [wanted] if wanted in names else names:
        verb = importlib.import_module(f"{verbs.__name__}.{name}")
        app.command(name, context_settings=getattr(verb, "CONTEXT", None))(verb.command)
    return app


def show_log() -> None:
    """Prints the package's log messages on stderr, which leaves stdout to results."""
    log = logging.getLogger("pollen_lab")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def exit_on_mistake() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    show_log()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_mistake():
        build_app(arguments[0] if arguments else None)(arguments, prog_name="pollen-lab")
