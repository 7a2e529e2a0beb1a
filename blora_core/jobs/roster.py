"""Which workers are alive."""

from datetime import timedelta

import sqlalchemy as sa

from ..values.value import Value
from .database import Database, workers

SILENCE = timedelta(seconds=12)


class Report(Value):
    """What a worker says of itself."""

    id: str
    model: str
    device: str
    status: str = "starting"
    activity: str = ""  # A download that is under way.
    failed: bool = False  # Its model did not load, and the status says why.

    @property
    def ready(self) -> bool:
        return self.status == "ready"


class Roster:
    """Times are the database's, since the machines' clocks may differ."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def sign(self, report: Report) -> None:
        def record(database: sa.Connection) -> None:
            database.execute(workers.delete().where(workers.c.id == report.id))
            database.execute(
                workers.insert().values(id=report.id, report=report.model_dump_json(), heard=sa.func.now())
            )

        self.database.write(record)

    def clear_seat(self, seat: str) -> None:
        """Forget each worker whose id starts so."""
        theirs = workers.c.id.startswith(seat, autoescape=True)
        self.database.write(lambda database: database.execute(workers.delete().where(theirs)))

    def alive(self) -> list[Report]:
        query = sa.select(workers.c.report, workers.c.heard, sa.func.now()).order_by(workers.c.id)
        rows = self.database.read(lambda database: database.execute(query).all())
        return [Report.parse(report) for report, heard, now in rows if now - heard < SILENCE]
