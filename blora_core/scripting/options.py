"""The options of `blora stylize`: its files, and its changes to a request."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from ..errors import InputError
from ..requests.request import COMPOSITION, OPTIONS, Request
from ..store.files import without_system_files
from ..values.declaration import ONE_OR_SEVERAL, Option, options_of
from ..values.value import Value

_PICTURES = "A picture or a folder of a few, which is learned once and cached, or an adapter file"
_TRIGGER = "For an adapter file that stores none (default: [v])"


class Options(Value):
    """The fields are the options that say what to read, and how. `changes` holds those of the request itself."""

    content: Annotated[Path | None, Option("Content", _PICTURES, "X")] = None
    style: Annotated[tuple[Path, ...], ONE_OR_SEVERAL, Option("Style", "The same; repeat it to blend styles", "Y")] = ()
    source: Annotated[Path | None, Option("Source", "A picture to restyle without learning it", "PICTURE")] = None
    recipe: Annotated[Path | None, Option("An earlier result", "Start from its settings", "EARLIER.png")] = None
    content_trigger: Annotated[str | None, Option("Content's trigger", _TRIGGER, "T")] = None
    style_trigger: Annotated[str | None, Option("Style's trigger", _TRIGGER, "T")] = None
    whole: Annotated[bool, Option("Whole", "Use all of another tool's LoRA, not just its W4 or W5")] = False
    mask: Annotated[
        Path | None, Option("Mask", "White or opaque is restyled, and the rest kept", "FILE", COMPOSITION)
    ] = None
    invert_mask: Annotated[bool, Option("Invert", "Restyle what the mask leaves out", group=COMPOSITION)] = False
    controlnet: Annotated[
        str | None, Option("ControlNet", "In place of the model's own", "ID_OR_FOLDER", COMPOSITION)
    ] = None
    changes: dict[str, Any] = {}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """None leaves a thing as the earlier result has it, or as is usual."""
        if unknown := given.keys() - ALL_OPTIONS.keys():
            raise InputError(f"There is no option {min(unknown)}. The options are: {', '.join(ALL_OPTIONS)}.")
        made = {name: _meant(ALL_OPTIONS[name], value) for name, value in given.items()}
        made = {name: value for name, value in made.items() if value is not None}
        typed = Request.model_validate({name: made.pop(name) for name in made.keys() & OPTIONS.keys()})
        if typed.no_finish and typed.brush:
            raise InputError("A brush is not allowed with no finish.")
        return cls.model_validate(made | {"changes": {name: getattr(typed, name) for name in typed.model_fields_set}})

    @classmethod
    def among(cls, arguments: Namespace) -> Self:
        return cls.of({name: getattr(arguments, name, None) for name in ALL_OPTIONS})

    @property
    def inputs(self) -> list[Path]:
        named = list(filter(None, [self.content, *self.style, self.source, self.mask, self.recipe]))
        return [*named, *without_system_files(filter(Path.is_dir, named))]


def _meant(option: Option, value: Any) -> Any:
    """True stands for an option that is given without its value, and False for a plain switch that is not given."""
    if value is False and option.kind is bool and not option.negatable:
        return None
    return (option.bare or True) if value is True else value


ALL_OPTIONS = options_of(Options) | OPTIONS
