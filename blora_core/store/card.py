"""An adapter's entry in the library, which exists from the moment it is asked for."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from pydantic import Field

from ..errors import InputError
from ..values.adapter import Adapter, Origin
from ..values.blocks import CONTENT, STYLE, Block
from ..values.framing import Crop, View
from ..values.methods import NAMES, training_by
from ..values.model_spec import ModelSpec
from ..values.recipe import AdapterRef
from ..values.training import STYLE_PROMPT, Training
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
    squeezed: bool = False  # Whether the whole frame was squeezed into the learned size, instead of cut to it.
    left_out: str = ""  # What an imported file held besides.
    lab: bool = False  # Made for a study or a batch, and so not listed.
    created: float = Field(default_factory=time.time)
    chosen: float = 0  # When it was last picked from among its picture's versions.
    tuned: str = ""  # How its steps, rank and rate differ from its model's own.

    @classmethod
    def of(cls, adapter: Adapter, card_id: str, name: str) -> Self:
        facts = {fact: getattr(adapter, fact) for fact in ("origin", "blocks", "text_width", "left_out")}
        return cls(id=card_id, name=name, **facts)

    @cached_property
    def family(self) -> Family:
        """What its crops, attempts and other training settings have in common."""
        return frozenset(self.uploads or [self.id])

    @property
    def version(self) -> str:
        """What sets it apart from a first, plain learning of its picture."""
        usual, training = Training(), self.origin.training if self.learned_here else None
        traits = ["" if self.crop.whole else self.crop.label, self.tuned]
        if training and training.method != "b-lora":
            usual = training_by(training.method, usual)
            styled = training.prompt == STYLE_PROMPT != usual.prompt
            usual = usual.but(prompt=STYLE_PROMPT) if styled else usual
            traits.append(NAMES[training.method] + ", as a style" * styled)
        if training:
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
        """The pictures that it keeps in the library."""
        return frozenset(self.picture_keys + self.upload_keys + self.cover_keys if self.learned_here else ())

    @property
    def picture_keys(self) -> list[str]:
        return [f"pictures/{picture}.png" for picture in self.origin.pictures]

    @property
    def views(self) -> tuple[View, ...]:
        shape = None if self.squeezed else self.origin.size
        crop = Crop() if self.squeezed and self.crop.whole else self.crop  # The whole frame cannot be moved.
        return tuple(View(upload=upload, crop=crop, shape=shape) for upload in self.uploads)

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
        own = {"uploads": self.uploads if len(self.origin.parents) == 1 else (), "lab": True}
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


def _precedence(card: Card) -> float:
    """An adapter of a baseline method stands for its picture only once it has been chosen."""
    return -max(card.chosen, 0 if card.origin.whole else card.created)


def entry_key(card_id: str) -> str:
    return f"cards/{card_id}.json"


def adapter_key(card_id: str) -> str:
    return f"adapters/{card_id}.safetensors"


def checkpoint_key(card_id: str) -> str:
    return f"checkpoints/{card_id}.safetensors"
