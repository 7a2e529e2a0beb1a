"""An option is declared once, on its field. The page, the command line and the APIs read that declaration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from .value import Value


@dataclass(frozen=True)
class Option:
    label: str
    help: str
    metavar: str | None = None
    group: str = ""  # Its heading in `--help`.
    bare: float | None = None  # What it means without a value.
    negatable: bool = False  # Whether a switch has a `--no-` form.
    choices: tuple[str, ...] = ()
    # Filled in from the field:
    kind: type = str
    repeats: bool = False
    default: Any = None
    least: float | None = None
    most: float | None = None


@cache
def options_of(value: type[Value]) -> dict[str, Option]:
    """The fields that are annotated with an `Option`."""
    return {
        name: _completed(note, field)
        for name, field in value.model_fields.items()
        for note in field.metadata
        if isinstance(note, Option)
    }


def _completed(option: Option, field: FieldInfo) -> Option:
    leaves = list(_leaves(field.annotation))
    return replace(
        option,
        kind=next((kind for kind in (bool, int, float, Path) if kind in leaves), str),
        repeats=isinstance(field.default, tuple | dict),
        default=field.default,
        least=next((bound.ge for bound in field.metadata if hasattr(bound, "ge")), None),
        most=next((bound.le for bound in field.metadata if hasattr(bound, "le")), None),
        choices=option.choices or tuple(leaf for leaf in leaves if isinstance(leaf, str)),
    )


def _leaves(annotation: Any) -> Iterator[Any]:
    """The plain types and the literals within an annotation."""
    if not get_args(annotation):
        yield annotation
    for part in get_args(annotation):
        yield from _leaves(part)


def _as_several(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


ONE_OR_SEVERAL = BeforeValidator(_as_several)
