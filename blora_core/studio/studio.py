"""One person's studio."""

from ..store.desk import Desk
from .cards import Cards
from .files import Files
from .shelves import Shelves
from .workshop import Workshop


class Studio(Workshop):
    """Its own methods ask for work. The rest is under `cards`, `shelves` and `files`."""

    @property
    def cards(self) -> Cards:
        return Cards(self)

    @property
    def shelves(self) -> Shelves:
        """As they are now. It remembers what it has listed, so ask again after a change."""
        return Shelves(self)

    @property
    def files(self) -> Files:
        return Files(self.library)

    def desk(self, window: str) -> Desk:
        return Desk(self.library, self.spec.model.id, window)
