"""The rule for what runs: a job runs while any request needs it, in the most urgent lane that needs it."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from .database import Database, jobs, wants
from .tasks import Urgency

UNFINISHED = jobs.c.status != "failed"


def settle(database: sa.Connection, owner: str) -> None:
    """Bring one person's jobs in line with their requests. Every change to either ends here."""
    mine = jobs.c.owner == owner
    columns = jobs.c["key", "awaits", "status", "preparatory", "lane"]
    rows = database.execute(sa.select(*columns).where(mine, UNFINISHED).order_by(jobs.c.asked)).all()
    asked = sa.select(wants.c.key, sa.func.min(wants.c.urgency)).where(wants.c.owner == owner).group_by(wants.c.key)
    urgencies = _needed({row.key: row.awaits for row in rows}, dict(database.execute(asked).all()))

    database.execute(jobs.delete().where(mine, jobs.c.key.in_([row.key for row in rows if row.key not in urgencies])))
    unfinished = sa.select(jobs.c.key).where(mine, UNFINISHED)
    database.execute(wants.delete().where(wants.c.owner == owner, wants.c.key.not_in(unfinished)))

    for row in rows:
        if row.key not in urgencies:
            continue
        this = jobs.update().where(mine, jobs.c.key == row.key)
        lane = 2 * urgencies[row.key] + row.preparatory
        if lane != row.lane:
            database.execute(this.values(lane=lane))
        if row.status == "waiting" and not row.awaits:
            database.execute(this.values(status="queued"))


def awaited(database: Database, owner: str) -> set[str]:
    """All that one person's unfinished jobs make and need."""
    query = sa.select(jobs.c.key, jobs.c.needs).where(jobs.c.owner == owner, UNFINISHED)
    rows = database.read(lambda connection: connection.execute(query).all())
    return {file for key, needs in rows for file in (key, *needs)}


def _needed(awaits: Mapping[str, Sequence[str]], asked: Mapping[str, int]) -> dict[str, int]:
    """The urgency of each job that is asked for or awaited, and that can still come about."""
    urgencies: dict[str, int] = {}
    pending = list(asked.items())
    while pending:
        key, urgency = pending.pop()
        if key in awaits and urgency < urgencies.get(key, len(Urgency)):
            urgencies[key] = urgency
            if urgency != Urgency.SAMPLES:
                pending += [(need, urgency) for need in awaits[key]]
    hopeless = {key for key in urgencies if not all(need in urgencies for need in awaits[key])}
    if hopeless:
        return _needed({key: needs for key, needs in awaits.items() if key not in hopeless}, asked)
    return urgencies
