"""Frozen, validated values, and the ids that are made of them."""

import hashlib
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from ..errors import InputError

FORMAT = 1
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Text = Annotated[str, Field(max_length=2000)]


def digest(*parts: str | bytes) -> str:
    """A name for whatever the parts describe."""
    hashes = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:24]


def one_of(names: Collection[str]) -> AfterValidator:
    """For a field that holds the name of one of some objects."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"should be one of {', '.join(names)}")
        return name

    return AfterValidator(check)


class Value(BaseModel):
    """A frozen record whose invalid fields raise `InputError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )  # A field that is renamed keeps its stored key as its alias.
    # The fields that format 1's ids always spell out. Never add to these lists: see `identity`.
    always_in_id: ClassVar[tuple[str, ...]] = ()

    def identity(self, exclude: Any = None) -> str:
        """The text that ids are hashed from. Fields at their default are left out, so adding one renames nothing."""
        return self.model_dump_json(exclude=exclude, context="identity")

    @model_serializer(mode="wrap")
    def _leave_out_defaults(self, serialize: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        fields = serialize(self)
        if info.context == "identity":
            for name, field in type(self).model_fields.items():
                if name not in self.always_in_id and getattr(self, name) == field.default:
                    fields.pop(field.alias or name, None)
        return fields

    def but(self, **changes: object) -> Self:
        """An edited copy, validated afresh."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return self.model_validate(fields | changes)

    def overridden(self, **choices: object) -> Self:
        """An edited copy, in which a choice of None keeps the present value."""
        return self.but(**{name: choice for name, choice in choices.items() if choice is not None})

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"The stored {cls.__name__.lower()} is damaged.") from error

    @model_validator(mode="wrap")
    @classmethod
    def _name_the_cause(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]) if first["loc"] else cls.__name__
            title = cls.model_fields[name].title if name in cls.model_fields else None
            problem = first["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", unable to")[0]
            raise InputError(f"{title or name.replace('_', ' ')}: {problem} (got {first['input']!r:.40})") from None


class Stored(Value):
    """A value that is written to disk, and so says which format it is in."""

    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _refuse_the_future(cls, version: int) -> int:
        if version > FORMAT:
            raise InputError(f"This was saved by a newer B-LoRA Studio (format {version}). Upgrade to open it.")
        return version
