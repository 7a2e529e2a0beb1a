"""How pictures and adapter files become cards in a library."""

import itertools
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PIL import Image

from ..errors import InputError
from ..values.adapter import TRIGGER_PLACE, Adapter, Origin, imported_id, read_adapter
from ..values.credits import read_credits
from ..values.delivery import noted_png
from ..values.framing import Crop
from ..values.mask import check_mask
from ..values.model_spec import ModelSpec
from ..values.picture import frame_count, picture_size
from ..values.recipe import Recipe
from ..values.source import Mask, mask_key
from ..values.text import clean_name, group_name
from ..values.training import MAX_PICTURES, Training
from ..values.value import Stored, digest
from .card import Card, Family
from .frames import all_pixels, frame_of, lookalikes_id
from .holds import Hold
from .hub import HubAdapter
from .library import Library
from .sharing import MB, Limits

MAX_BATCH = 200


@dataclass(frozen=True)
class Intake:
    spec: ModelSpec
    library: Library
    limits: Limits | None = None
    hold: Hold | None = None  # For all the cards that it gives out.
    added: list[Card] = field(default_factory=list)  # Those of them that were new to the library.

    def files(
        self,
        paths: Sequence[Path],
        training: Training | None = None,
        trigger: str | None = None,
        *,
        whole: bool = False,
    ) -> Card:
        """The card for what someone wants to draw with: pictures of one subject, or one adapter file."""
        kind = paths[0].suffix.lower() if len(paths) == 1 else ""
        if kind in (".ckpt", ".pt", ".pth", ".bin", ".pkl"):
            raise InputError(f"{paths[0].name} is a pickle, which can run code. Only .safetensors adapters are read.")
        if kind == ".safetensors":
            return self.adapter(read_adapter(paths[0], verify=True, whole=whole), paths[0].stem, trigger, must_fit=True)
        if trigger:
            raise InputError("A picture gets its own trigger. Give one only for an adapter file.")
        return self.pictures(paths, training or self.spec.profile.training)

    def photos(self, paths: Sequence[Path]) -> tuple[dict[Path, Card], dict[Path, str]]:
        """A card for each photo of a batch, which is not listed, and what is wrong with each file that gives none."""
        if len(paths) > MAX_BATCH:
            raise InputError(f"A batch has up to {MAX_BATCH} pictures, not {len(paths)}.")

        def card_or_problem(path: Path) -> Card | str:
            try:
                card = self.pictures([path], self.spec.profile.training, listed=False)
            except InputError as error:
                return str(error)
            return card.but(name=clean_name(path.stem))

        with ThreadPoolExecutor(2) as threads:
            found = dict(zip(paths, threads.map(card_or_problem, paths), strict=True))
        cards = {path: one for path, one in found.items() if isinstance(one, Card)}
        return cards, {path: one for path, one in found.items() if isinstance(one, str)}

    def mask(self, path: Path, card: Card, *, inverted: bool = False) -> Mask:
        """A mask for a card's first picture."""
        if not card.uploads:
            raise InputError(f"{card.name} came without its picture, so no part of it can be kept.")
        (width, height), own = picture_size(path), picture_size(self.library.path(card.upload_keys[0]))
        if abs(width * own[1] / (height * own[0]) - 1) > 0.02:
            raise InputError(f"The mask is {width}x{height}, which is not the shape of {card.name}, {own[0]}x{own[1]}.")
        mask = Mask(file=digest(data := path.read_bytes()), inverted=inverted)
        check_mask(path, inverted=inverted, own=mask.file == card.uploads[0])
        if mask.file != card.uploads[0]:
            self.check_room(len(data))
            self.library.write(mask_key(card.uploads[0], mask.file), data)
        return mask

    def pictures(
        self,
        paths: Sequence[Path],
        training: Training,
        crops: Sequence[Crop] = (),
        name: str = "",
        *,
        listed: bool = True,
    ) -> Card:
        """The card for learning these pictures of one subject, the first ones cropped. Asked again, it is the same."""
        if not 1 <= len(paths) <= MAX_PICTURES:
            raise InputError(f"A subject is learned from 1 to {MAX_PICTURES} pictures, not {len(paths)}.")
        if self.limits:
            self.limits.check(steps=training.steps, rank=training.rank)
        new_files = [path for path in paths if path.is_file() and self.library.root not in path.parents]
        self.check_room(*(path.stat().st_size for path in new_files))
        crops = [*crops, *[Crop()] * (len(paths) - len(crops))]
        with ThreadPoolExecutor(2) as threads:  # Pillow decodes without the GIL.
            frames = list(threads.map(partial(frame_of, spec=self.spec), paths, crops))
        uploads = tuple(digest(path.read_bytes()) for path in paths)
        origin = self._origin(paths, frames, training)
        if self._has_a_lookalike(origin, uploads, paths):
            frames = [(lookalikes_id(one, path), frame) for (one, frame), path in zip(frames, paths, strict=True)]
            origin = self._origin(paths, frames, training)
        card = Card(
            id=origin.id,
            name=clean_name(name or group_name(paths[0].stem, len(paths))),
            unlisted=not listed,
            provisional=True,
            origin=origin,
            blocks=training.blocks,
            text_width=self.spec.text_width,
            uploads=uploads,
            tuned=training.differences_from(training.by.settings(self.spec.profile.training)),
            crop=crops[0],
            own_crops=tuple(crops) if len(set(crops)) > 1 else (),
            squeezed=self.spec.finisher.squeezes,
            left_out=" ".join(filter(None, map(_further_frames, new_files))),
            credits=read_credits(paths[0]) if paths[0] in new_files else None,
        )
        self._hold(card)
        return self._keep(card, paths, dict(frames))

    def dropped(self, paths: Sequence[Path], training: Training) -> Card:
        """As `files`, but pictures that the library knows give their chosen version, or its crop with new settings."""
        family = frozenset(digest(path.read_bytes()) for path in paths if path.suffix.lower() != ".safetensors")
        for chosen in self.library.versions_of(family)[:1]:
            if chosen.made_for(self.spec) and training == self.spec.profile.training:
                return chosen
            return self.again(chosen, training)
        return self.files(paths, training)

    def again(self, card: Card, training: Training, crop: Crop | None = None) -> Card:
        """The card for the same uploads with other settings, today's model, or another crop on all of them."""
        if not card.uploads:
            raise InputError(f"{card.name} came without its original picture, so it cannot be learned again.")
        crops = [crop] * len(card.uploads) if crop else card.crops
        return self.pictures([self.library.path(key) for key in card.upload_keys], training, crops, card.name)

    def derived(self, card: Card) -> None:
        """Save a card that was made from another's pictures, unless the library has it."""
        if not self.library.has(card.entry_key):
            self._hold(card)
            self.added.append(self.library.save_card(card))

    def adapter(self, adapter: Adapter, name: str, trigger: str | None = None, *, must_fit: bool = False) -> Card:
        adapter = replace(adapter, origin=adapter.origin.overridden(trigger=(trigger or "").strip() or None))
        if self.limits:
            self.limits.check(rank=adapter.rank)
        if twin := self._twin(adapter):
            return twin
        card = Card.of(adapter, imported_id(adapter), clean_name(adapter.name or name))
        if must_fit:
            card.check_fit(self.spec)
        if not self.library.has(card.key):
            data = adapter.to_bytes()
            self.check_room(len(data))
            self.library.write(card.key, data)
            return self.library.save_card(card)
        return self.library.card(card.id)

    def download(self, adapter: HubAdapter, *, whole: bool) -> Adapter:
        # Visitors must not reach the operator's private files.
        return adapter.download(self.library.downloads, self.check_room, anonymously=bool(self.limits), whole=whole)

    def check_room(self, *sizes: int) -> None:
        if self.limits:
            self.limits.check(upload_mb=max(sizes, default=0) / MB)
            self.limits.check_room(self.library, sum(sizes))

    def _origin(self, paths: Sequence[Path], frames: Sequence[tuple[str, Image.Image]], training: Training) -> Origin:
        by_id = dict(frames)
        ids = tuple(sorted(by_id))  # The order of the files must not make a new adapter.
        if training.by.captioned:
            captions = {picture: _caption(path) for (picture, _), path in zip(frames, paths, strict=True)}
            training = training.but(captions=[captions[picture] for picture in ids] if all(captions.values()) else ())
        origin = Origin(
            trigger=_trigger(training.prompt, ids), model=self.spec.model, pictures=ids, size=by_id[ids[0]].size
        )
        return origin.learned_with(training)

    def _has_a_lookalike(self, origin: Origin, uploads: Sequence[str], paths: Sequence[Path]) -> bool:
        """Files can differ in what is not learned: fine detail, or transparency. Results show both."""
        known = self.library.find_card(origin.id)
        if not (known and known.uploads != uploads and self._has_originals(known)):
            return False
        return set(map(all_pixels, paths)) != {all_pixels(self.library.path(key)) for key in known.upload_keys}

    def _hold(self, card: Card) -> None:
        if self.hold:
            with self.library.lock_keeping():
                self.hold.add(card.id)

    def _keep(self, card: Card, paths: Sequence[Path], frames: Mapping[str, Image.Image]) -> Card:
        known = self.library.find_card(card.id)
        if known and self._has_originals(known):
            card = card.but(credits=card.credits or known.credits)
            if card.unlisted:
                return self.library.save_card(known.but(credits=card.credits, left_out=card.left_out))
            # The same pixels from another file: results refer to the first one, which stays the original.
            cropped = card if card.uploads == known.uploads else known
            card = card.but(
                uploads=known.uploads, squeezed=known.squeezed, crop=cropped.crop, own_crops=cropped.own_crops
            )
        else:
            for key, path in zip(card.upload_keys, paths, strict=True):
                if not self.library.has(key):
                    self.library.write(key, path.read_bytes())
        for key, picture in zip(card.picture_keys, card.origin.pictures, strict=True):
            if not self.library.has(key):
                self.library.write(key, noted_png(frames[picture], {"blora-picture": Stored().model_dump_json()}))
        if known and known.listed:
            card = card.but(name=known.name, unlisted=False, provisional=known.provisional, base=known.base)
        elif card.listed:
            card = card.but(name=self._name(card.name, card.family))
        if not known:
            self.added.append(card)
        return self.library.save_card(card)

    def _has_originals(self, card: Card) -> bool:
        return bool(card.uploads) and all(map(self.library.has, card.upload_keys))

    def _name(self, wanted: str, family: Family) -> str:
        """Another picture's name gets a number."""
        taken = {card.name for card in self.library.listed_cards() if card.family != family}
        names = (f"{wanted} {number}" for number in itertools.count(2))
        return next(name for name in itertools.chain([wanted], names) if name not in taken)

    def _twin(self, adapter: Adapter) -> Card | None:
        """The card that this file was exported from, if it is unchanged."""
        origin = adapter.origin
        card = self.library.find_card(origin.id) if origin.known else None
        if card and card.origin == origin and self.library.has(card.key):
            return card if read_adapter(self.library.path(card.key)).fingerprint == adapter.fingerprint else None
        return None


def _further_frames(path: Path) -> str:
    count = frame_count(path)
    return f"{clean_name(path.name)} has {count} frames or pages, and only the first is used." if count > 1 else ""


def _trigger(prompt: str, pictures: Sequence[str]) -> str:
    """From the pixels, unless the training prompt has no place for one and so names the subject itself."""
    if TRIGGER_PLACE.search(prompt):
        return f"[v{int(digest(*pictures), 16) % 1000}]"
    own = re.search(r"\[.+?\]", prompt)
    return own[0] if own else re.sub(r"(?i)^an? ", "", prompt.strip())


def _caption(path: Path) -> str:
    """StyleDrop's feedback round learns each earlier result under the prompt that it was drawn with."""
    with suppress(InputError):
        prompt = Recipe.from_png(path).main_prompt.replace("[c]", "picture")
        return prompt.replace("[s]", "[v]") if "[s]" in prompt else f"{prompt} in [v] style"
    return ""
