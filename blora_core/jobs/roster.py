"""Which workers are alive. DBOS can move a dead worker's jobs, but leaves noticing the death to us."""

from datetime import timedelta

import sqlalchemy as sa

from ..values.value import Value

SILENCE = timedelta(seconds=12)

workers = sa.Table(
    "blora_workers",
    sa.MetaData(),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("report", sa.String),
    sa.Column("heard", sa.DateTime(timezone=True)),
)


class Report(Value):
    """What a worker says of itself."""

    id: str
    model: str
    device: str
    status: str = "starting"

    @property
    def ready(self) -> bool:
        return self.status == "ready"


class Roster:
    """Times are the database's, since the machines' clocks may differ."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        with engine.begin() as database:
            database.execute(sa.schema.CreateTable(workers, if_not_exists=True))

    def sign(self, report: Report) -> None:
        with self.engine.begin() as database:
            database.execute(workers.delete().where(workers.c.id == report.id))
            database.execute(
                workers.insert().values(id=report.id, report=report.model_dump_json(), heard=sa.func.now())
            )

    def leave(self, worker: str) -> None:
        with self.engine.begin() as database:
            database.execute(workers.delete().where(workers.c.id == worker))

    def alive(self) -> list[Report]:
        with self.engine.connect() as database:
            rows = database.execute(sa.select(workers.c.report, workers.c.heard, sa.func.now()).order_by(workers.c.id))
            return [Report.parse(report) for report, heard, now in rows if now - heard < SILENCE]
