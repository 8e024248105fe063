"""The error that users see without a traceback."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound="BaseModel")


class UserError(Exception):
    """A fault that the user can mend. The message says what, where, and the remedy."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a mistyped name: the nearest choice, or all of them."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


def validated(kind: type[Model], values: Any, where: str = "", remedy: str = "") -> Model:
    """The values as this model, or a `UserError` that names each refused one between `where` and `remedy`."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{where} {explained(error)} {remedy}".strip()) from error


def explained(error: "ValidationError") -> str:
    """Each refused setting by its dotted name, with the reason."""
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()) + "."
