"""An adapter's entry in the library, which exists from the moment it is asked for."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field

from ..errors import InputError
from ..values.adapter import Adapter, Origin
from ..values.blocks import CONTENT, STYLE, Block
from ..values.credits import Credits
from ..values.framing import Crop, View
from ..values.model_spec import ModelSpec
from ..values.recipe import AdapterRef
from ..values.training import B_LORA, Training, TrainingMethod
from ..values.value import Digest, Stored, Text

SHARP = 384
Family = frozenset[str]


class Card(Stored):
    id: Digest
    name: Text
    origin: Origin
    blocks: tuple[Block, ...]
    text_width: int | None
    uploads: tuple[Digest, ...] = ()  # The files as they came, kept for cropping afresh.
    crop: Crop = Crop()
    own_crops: tuple[Crop, ...] = ()  # One for each upload, where they differ.
    squeezed: bool = False  # Whether the whole frame was squeezed into the learned size, instead of cut to it.
    left_out: str = ""  # What its files held besides.
    credits: Credits | None = None  # Of the file that its pixels last came in. An older card's are its original's.
    unlisted: Annotated[bool, Field(alias="lab")] = False  # Made for a study, a batch or another adapter.
    provisional: bool = False  # Until it is learned, it stays only while something needs it.
    base: Digest | None = None  # The card whose pictures it learns in another way.
    created: float = Field(default_factory=time.time, ge=0, lt=1e11)
    chosen: float = 0  # When it was last picked from among its picture's versions.
    tuned: str = ""  # How its steps, rank and rate differ from its model's own.

    @classmethod
    def of(cls, adapter: Adapter, card_id: str, name: str) -> Self:
        facts = {fact: getattr(adapter, fact) for fact in ("origin", "blocks", "text_width", "left_out")}
        return cls(id=card_id, name=name, **facts)

    @property
    def listed(self) -> bool:
        return not self.unlisted

    @property
    def crops(self) -> tuple[Crop, ...]:
        return self.own_crops or (self.crop,) * len(self.uploads)

    @property
    def learned_by(self) -> TrainingMethod | None:
        """How it is learned. None for an adapter that cannot be learned again in another way: a file, or a merge."""
        training = self.origin.training
        return training.by if training and self.learned_here and not self.origin.parents[1:] else None

    @cached_property
    def family(self) -> Family:
        """What its crops, attempts and other training settings have in common."""
        return frozenset(self.uploads or [self.id])

    @property
    def version(self) -> str:
        """What sets it apart from a first, plain learning of its picture."""
        traits = ["partly cropped" if self.own_crops else "" if self.crop.whole else self.crop.label, self.tuned]
        if self.learned_here and (training := self.origin.training):
            as_style = training.prompt == training.by.style_prompt
            usual = training.by.settings(Training(), as_style=as_style)
            traits.append(training.by.label + ", as a style" * as_style if training.by != B_LORA else "")
            traits.append(f"attempt {training.seed + 1}" if training.seed else "")
            traits.append("+".join(training.blocks) if training.blocks != usual.blocks else "")
            traits.append(f"as “{training.prompt[:60]}”" if training.prompt != usual.prompt else "")
        return "; ".join(filter(None, traits))

    @property
    def label(self) -> str:
        return f"{self.name} ({self.version})" if self.version else self.name

    @property
    def key(self) -> str:
        return adapter_key(self.id)

    @property
    def entry_key(self) -> str:
        return entry_key(self.id)

    @cached_property
    def files(self) -> frozenset[str]:
        """The keys of all that it keeps in the library."""
        pictures = self.picture_keys + self.upload_keys + self.cover_keys if self.learned_here else []
        return frozenset([self.entry_key, self.key, checkpoint_key(self.id), *pictures])

    @property
    def picture_keys(self) -> list[str]:
        return [f"pictures/{picture}.png" for picture in self.origin.pictures]

    @property
    def views(self) -> tuple[View, ...]:
        shape = None if self.squeezed else self.origin.size
        crops = (Crop() if self.squeezed and crop.whole else crop for crop in self.crops)  # A whole frame cannot move.
        return tuple(
            View(upload=upload, crop=crop, shape=shape) for upload, crop in zip(self.uploads, crops, strict=False)
        )

    @property
    def upload_keys(self) -> list[str]:
        return [f"uploads/{upload}" for upload in self.uploads]

    @property
    def cover_keys(self) -> list[str]:
        """The pictures to show. Learned pixels that are too few to look at give way to views of the uploads."""
        if self.uploads and self.origin.size and max(self.origin.size) < SHARP:
            return [f"views/{self.id}-{number}" for number in range(len(self.uploads))]
        return self.picture_keys if self.learned_here else []

    @cached_property
    def learned_here(self) -> bool:
        """False for an import, which cannot be trained again."""
        return self.origin.known and self.id == self.origin.id

    def trained_with(self, training: Training) -> Self:
        """The card of the same pictures under other settings."""
        if not self.learned_here:
            raise InputError(f"{self.name} was imported without its picture, so it cannot be learned again.")
        origin = self.origin.learned_with(training)
        return self.but(id=origin.id, origin=origin, blocks=training.blocks, created=time.time())

    def fits(self, spec: ModelSpec) -> bool:
        return self.text_width in (None, spec.text_width)

    def check_fit(self, spec: ModelSpec) -> None:
        if not self.fits(spec):
            raise InputError(f"{self.name} was made for another architecture than the model {spec.model.name}.")

    def made_for(self, spec: ModelSpec) -> bool:
        return self.origin.model.id == spec.model.id if self.origin.model else self.fits(spec)

    def as_content(self, weight: float = 1.0) -> AdapterRef:
        if self.origin.whole:
            return self._ref(self.blocks, weight)
        return self._ref(tuple(block for block in self.blocks if block != STYLE) or (CONTENT,), weight)

    def as_style(self, weight: float = 1.0) -> AdapterRef:
        return self._ref(self.blocks if self.origin.whole else (STYLE,), weight)

    def named_only(self, weight: float = 1.0) -> AdapterRef:
        return self._ref((), weight)

    @property
    def parents(self) -> list[Self]:
        """Cards for the adapters that it is learned from. They are not listed."""
        own = {"uploads": self.uploads if len(self.origin.parents) == 1 else (), "unlisted": True, "base": None}
        return [
            self.but(id=one.id, origin=one, blocks=one.training.blocks, **own)
            for one in self.origin.parents
            if one.training
        ]

    def _ref(self, blocks: tuple[Block, ...], weight: float) -> AdapterRef:
        if missing := set(blocks) - set(self.blocks):
            raise InputError(f"{self.name} has no weights for block {missing.pop()}, so it cannot fill this role.")
        return AdapterRef(adapter=self.id, name=self.label, trigger=self.origin.trigger, blocks=blocks, weight=weight)


def by_family(cards: Iterable[Card]) -> list[list[Card]]:
    families: dict[Family, list[Card]] = {}
    for card in cards:
        families.setdefault(card.family, []).append(card)
    return [sorted(versions, key=_precedence) for versions in families.values()]


def _precedence(card: Card) -> tuple[float, float]:
    """Another method's adapter stands for its picture only once it has been chosen."""
    usual = card.learned_by in (B_LORA, None)
    return -max(card.chosen, card.created if usual else 0), -card.created


def entry_key(card_id: str) -> str:
    return f"cards/{card_id}.json"


def adapter_key(card_id: str) -> str:
    return f"adapters/{card_id}.safetensors"


def checkpoint_key(card_id: str) -> str:
    return f"checkpoints/{card_id}.safetensors"
