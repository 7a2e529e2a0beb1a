"""A library's pictures and adapters: taking them in, finding them and deleting them."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..installation import bundled
from ..requests.adapters import AdapterRole, version_for
from ..requests.request import Picture
from ..requests.samples import samples
from ..store.card import Card
from ..store.hub import HubAdapter, download_progress
from ..store.index import index_of
from ..store.output import Output
from ..store.study import References
from ..values.adapter import Adapter
from ..values.framing import Crop, Size, View
from ..values.methods import Method
from ..values.source import Mask
from ..values.text import clean_name, folded, group_name
from ..values.training import Training
from .workshop import Workshop

ABANDONED_SECONDS = 24 * 3600
READING_SECONDS = 0.1  # Of one call, while the index is behind.


@dataclass(frozen=True)
class Cards:
    workshop: Workshop

    # Finding

    def find(self, card_id: str) -> Card | None:
        return self.workshop.library.find_card(card_id)

    def find_all(self, ids: Iterable[str]) -> list[Card]:
        return self.workshop.library.find_cards(ids)

    def get(self, card_id: str) -> Card:
        return self.workshop.library.card(card_id)

    def learned(self) -> list[Card]:
        """The listed cards whose adapters are there, newest first."""
        return [card for card in self.workshop.library.listed_cards() if self.workshop.has(card.key)]

    def families(self, search: str = "") -> Sequence[Sequence[Card]]:
        """The versions of each picture that has every word in its name, the chosen one first."""
        found = self.workshop.library.versions()
        for word in folded(search).split():
            found = [cards for cards in found if word in folded(f"{cards[0].name} {cards[0].origin.trigger}")]
        return found

    def version_for(self, picture: Picture, role: AdapterRole, method: Method) -> Card | None:
        return version_for(picture, role, method, self.workshop.library, self.workshop.spec)

    def samples(self, card: Card) -> dict[str, Output]:
        return samples(card, self.workshop.library, self.workshop.spec)

    def is_being_learned(self, card: Card) -> bool:
        return card.key in self.workshop.jobs.making(self.workshop.owner)

    def shape(self, view: View) -> Size:
        return self.workshop.library.shape(view)

    def is_cutout(self, view: View) -> bool:
        return self.workshop.library.is_cutout(view)

    # Taking in

    def dropped(self, paths: Sequence[Path], training: Training) -> Card:
        """The card for pictures of one subject, or for an adapter file."""
        return self.workshop.intake.dropped(paths, training)

    def add(self, path: Path) -> Card:
        """A picture that is to stay, whether it is ever learned or not."""
        card = self.dropped([path], self.workshop.spec.profile.training)
        return self.workshop.library.save_card(card.but(provisional=False))

    def example(self, name: str, training: Training) -> Card:
        return self.workshop.intake.pictures([bundled("assets") / "examples" / name], training)

    def photos(self, paths: Sequence[Path]) -> tuple[dict[Path, Card], dict[Path, str]]:
        """A batch's photos, and what is wrong with the other files. Those that a closed window left behind go."""
        before = time.time() - ABANDONED_SECONDS
        self.workshop.release(card for card in self.workshop.library.cards() if card.unlisted and card.created < before)
        return self.workshop.intake.photos(paths)

    def of_stored(self, keys: Sequence[str], training: Training, name: str) -> Card:
        """The card for pictures that the library has: results, or originals."""
        return self.workshop.intake.pictures([self.workshop.library.path(key) for key in keys], training, name=name)

    def regrouped(self, card: Card, training: Training, *, adding: Sequence[Path] = (), without: str = "") -> Card:
        """The card with more pictures, or with one less. Each keeps its own crop."""
        kept = [(key, crop) for key, crop in zip(card.upload_keys, card.crops, strict=True) if key != without]
        paths = [*(self.workshop.library.path(key) for key, _ in kept), *adding]
        return self.workshop.intake.pictures(
            paths, training, [crop for _, crop in kept], group_name(card.name, len(paths))
        )

    def again(self, card: Card, training: Training, crop: Crop | None = None) -> Card:
        return self.workshop.intake.again(card, training, crop)

    def mask(self, path: Path, card: Card) -> Mask:
        return self.workshop.intake.mask(path, card)

    def train_again(self, card: Card) -> Card:
        """A new adapter of the same pictures, from the next seed that has none."""
        training = card.origin.training if card.made_for(self.workshop.spec) else None
        while training and card.learned_here and self.find(card.trained_with(training).id):
            training = training.but(seed=training.seed + 1)
        fresh = self.again(card, training or self.workshop.spec.profile.training)
        self.workshop.learn(fresh)
        return fresh

    def price_of_another(self, card: Card) -> str:
        """What `train_again` would cost."""
        training = card.origin.training
        return self.workshop.price(card.trained_with(training.but(seed=2**62))) if training and card.learned_by else ""

    def imported(self, adapter: Adapter, name: str, trigger: str | None) -> Card:
        return self.workshop.intake.adapter(adapter, name, trigger)

    def download(self, reference: str, *, whole: bool) -> tuple[Adapter, str]:
        """An adapter from the Hub, and its name."""
        adapter = HubAdapter.parse(reference)
        return self.workshop.intake.download(adapter, whole=whole), adapter.name

    def download_progress(self) -> tuple[int, int]:
        return download_progress(self.workshop.library.downloads)

    # Changing

    def choose(self, card: Card) -> None:
        self.workshop.library.choose(card)

    def rename(self, card: Card, name: str) -> None:
        for version in self.workshop.library.versions_of(card.family):
            self.workshop.library.save_card(version.but(name=clean_name(name)))

    def delete(self, card: Card) -> None:
        """Its adapter goes whatever needs it, and all that waits for it stops."""
        library, spec = self.workshop.library, self.workshop.spec
        # An older library has its samples without the finish.
        own = [
            sample for finished in (True, False) for sample in samples(card, library, spec, finished=finished).values()
        ]
        self.workshop.jobs.drop(self.workshop.owner, {card.key, card.entry_key})
        library.remove([card.key, card.entry_key])
        self.workshop.release([card], own)

    def delete_versions(self, card: Card) -> None:
        for version in self.workshop.library.versions_of(card.family):
            self.delete(version)

    def dependants(self) -> "Dependants":
        index, making = index_of(self.workshop.library), self.workshop.jobs.making(self.workshop.owner)
        unread = index.catch_up(READING_SECONDS)
        waiting = [set(needs) for key, needs in making.items() if key.startswith("results/")]
        return Dependants(waiting, References(self.workshop.library), None if unread else index.results_by_card())


class Dependants(NamedTuple):
    """What needs a library's cards."""

    waiting: list[set[str]]  # The needs of each unfinished result.
    studies: References
    results: Counter[str] | None  # By card. None while they are still being counted.

    def delete_question(self, cards: Sequence[Card]) -> str:
        """Names all that stops, or cannot be drawn again, without these versions of one picture."""
        keys = {card.entry_key for card in cards}
        waiting = sum(not keys.isdisjoint(needs) for needs in self.waiting)
        studies = max(map(self.studies.count, keys))
        sentences = [
            f"Delete all {len(cards)} versions of {cards[0].name}?" if cards[1:] else f"Delete {cards[0].label}?"
        ]
        if waiting:
            sentences.append(
                f"{'A result that is' if waiting == 1 else f'{waiting} results that are'} waiting for it will stop."
            )
        if studies:
            sentences.append(
                f"{'A comparison' if studies == 1 else f'{studies} comparisons'} can then draw no more with it."
            )
        if self.results is None or any(self.results[card.id] for card in cards):
            return " ".join([*sentences, "Finished pictures stay, but those made with it cannot be drawn again."])
        return " ".join([*sentences, "Finished pictures stay."])
