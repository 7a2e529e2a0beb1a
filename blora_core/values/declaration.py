"""A setting is declared once, on its field. The page, the command line and the API read that declaration."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

from .value import Value


@dataclass(frozen=True)
class Setting:
    label: str
    help: str
    bare: float | None = None  # What its option means without a value.
    # Filled in from the field:
    kind: Any = str
    default: Any = None
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()


@cache
def settings_of(value: type[Value]) -> dict[str, Setting]:
    """The fields that are annotated with a `Setting`."""
    return {
        name: replace(
            note,
            kind=type(field.default),
            default=field.default,
            least=next((bound.ge for bound in field.metadata if hasattr(bound, "ge")), None),
            most=next((bound.le for bound in field.metadata if hasattr(bound, "le")), None),
            choices=get_args(field.annotation),
        )
        for name, field in value.model_fields.items()
        for note in field.metadata
        if isinstance(note, Setting)
    }
