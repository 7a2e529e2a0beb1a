"""The rule for whose turn it is: people share the devices' time, and lanes order one person's work."""

from collections import Counter
from collections.abc import Collection, Iterable

from .claims import Offer
from .tasks import Urgency

SLICE_SECONDS = 2  # By which a learning may get ahead of another person's, and a picture ahead of any learning.
LONG_SLICE_SECONDS = 30  # In place of that, where changing over costs a checkpoint.


class Turns:
    """How many seconds of the devices each person has had."""

    def __init__(self) -> None:
        self._used: dict[str, float] = {}
        self._waiting: set[str] = set()

    def follow(self, waiting: Collection[Offer]) -> None:
        """Note all that runs or could. Somebody who comes starts just ahead of the rest, with nothing saved up."""
        owners = {offer.owner for offer in waiting if _is_asked_for(offer)}
        staying = [self._used[owner] for owner in owners & self._waiting]
        start = min(staying, default=0) - SLICE_SECONDS
        owing = {owner: used for owner, used in self._used.items() if staying and used > start}
        self._used, self._waiting = dict.fromkeys(owners, start) | owing, owners

    def charge(self, offer: Offer, seconds: float) -> None:
        if _is_asked_for(offer) and offer.owner in self._used:
            self._used[offer.owner] += seconds

    def first(self, offers: Iterable[Offer], running: Collection[Offer]) -> Offer | None:
        """The job that a free worker is to take. Each that a person has running counts against them."""
        busy = Counter(offer.owner for offer in running)
        firsts = {offer.owner: offer for offer in sorted(offers, key=lambda offer: offer.place, reverse=True)}
        return min(firsts.values(), key=lambda offer: self.rank(offer, busy[offer.owner]), default=None)

    def rank(self, offer: Offer, running: int = 0) -> tuple[bool, float, tuple[int, float]]:
        """The lowest comes first."""
        head_start = 0 if _is_learning(offer) else SLICE_SECONDS
        return not _is_asked_for(offer), self._used.get(offer.owner, 0) + running - head_start, offer.place

    def displaces(self, offer: Offer, running: Offer, *, costly: bool) -> bool:
        """Whether a job that is running should pause for this one."""
        if offer.owner == running.owner or not (_is_asked_for(offer) and _is_asked_for(running)):
            return offer.place < running.place
        slack = (LONG_SLICE_SECONDS if costly else SLICE_SECONDS) if _is_learning(offer) else 0
        return self.rank(offer)[1] + slack <= self.rank(running)[1]


def _is_asked_for(offer: Offer) -> bool:
    """Nobody asked for a card's samples, so they take only time that nobody wants."""
    return offer.lane < 2 * Urgency.SAMPLES


def _is_learning(offer: Offer) -> bool:
    return offer.lane % 2 == 1
