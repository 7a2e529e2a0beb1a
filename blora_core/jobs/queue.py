"""Asking for work, and asking after it. A job is known by its owner and the file that it is to make."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from ..store.config import Config
from ..values.model_spec import ModelSpec
from .database import Database, jobs, wants
from .ownership import UNFINISHED, settle
from .presence import schedulers
from .progress import Progress, State
from .tasks import Task, Urgency
from .workers.interface import Report


class Jobs:
    """The queue of one base model."""

    def __init__(self, config: Config, spec: ModelSpec) -> None:
        self.model = spec.model.id
        self.database = Database(config)
        self._config = config

    def workers(self) -> list[Report]:
        return [report for one in schedulers(self._config) if one.model == self.model for report in one.workers]

    def submit(self, owner: str, name: str, tasks: Sequence[Task], urgency: Urgency) -> None:
        """Want these tasks done, in place of whatever the request of this name wanted before."""
        by_key = {task.target: task for task in tasks}
        needed = {need for task in tasks for need in task.needs}
        goals = [key for key, task in by_key.items() if not task.preparatory] or list(by_key.keys() - needed)

        def record(database: sa.Connection) -> None:
            mine = jobs.c.owner == owner
            database.execute(jobs.delete().where(mine, ~UNFINISHED, jobs.c.key.in_(by_key)))
            making = set(database.scalars(sa.select(jobs.c.key).where(mine, UNFINISHED)))
            coming, now = making | by_key.keys(), time.time()
            new = [task for key, task in by_key.items() if key not in making]
            if new:
                rows = [self._row(owner, task, coming, now + number / 1e6) for number, task in enumerate(new)]
                database.execute(jobs.insert(), rows)
            database.execute(wants.delete().where(wants.c.owner == owner, wants.c.request == name))
            if goals:
                rows = [{"owner": owner, "request": name, "key": key, "urgency": int(urgency)} for key in goals]
                database.execute(wants.insert(), rows)
            settle(database, owner)

        self.database.write(record)

    def withdraw(self, owner: str, *names: str) -> None:
        """Take requests back. What another request needs goes on."""

        def forget(database: sa.Connection) -> None:
            database.execute(wants.delete().where(wants.c.owner == owner, wants.c.request.in_(names)))
            settle(database, owner)

        self.database.write(forget)

    def drop(self, owner: str, keys: Collection[str]) -> None:
        """These files will not be there: end their jobs, and all that need them."""

        def forget(database: sa.Connection) -> None:
            mine = jobs.c.owner == owner
            rows = database.execute(sa.select(jobs.c.key, jobs.c.needs).where(mine))
            doomed = [key for key, needs in rows if any(file in keys for file in (key, *needs))]
            database.execute(jobs.delete().where(mine, jobs.c.key.in_(doomed)))
            settle(database, owner)

        self.database.write(forget)

    def making(self, owner: str) -> dict[str, list[str]]:
        """The files that are on their way, and what each needs."""
        query = sa.select(jobs.c.key, jobs.c.needs).where(jobs.c.owner == owner, UNFINISHED)
        return self.database.read(lambda database: dict(database.execute(query).all()))

    def wants(self, owner: str | None = None) -> list[tuple[str, str]]:
        """The owner and name of each unfinished request that somebody made."""
        query = sa.select(wants.c.owner, wants.c.request).distinct().where(wants.c.urgency < int(Urgency.SAMPLES))
        if owner:
            query = query.where(wants.c.owner == owner)
        return self.database.read(lambda database: [(owner, name) for owner, name in database.execute(query)])

    def states(self, owner: str, keys: Collection[str], *, places: bool = True) -> dict[str, State]:
        """The state of each of these files that has a job. With `places`, the first few say how many are ahead."""
        columns = jobs.c["key", "status", "progress", "problem", "on_device", "lane", "asked"]
        query = sa.select(*columns).where(jobs.c.owner == owner, jobs.c.key.in_(keys)).order_by(jobs.c.asked)

        def look(database: sa.Connection) -> dict[str, State]:
            rows = database.execute(query).all()
            queued = [row for row in rows if row.status == "queued"][:12] if places else []
            ahead = {row.key: self._ahead(database, owner, row) for row in queued}
            return {row.key: _state(row, ahead.get(row.key, 0)) for row in rows}

        return self.database.read(look)

    def _ahead(self, database: sa.Connection, owner: str, job: sa.Row[Any]) -> int:
        """Other people's jobs are not ahead of it: they share the device."""
        earlier = sa.tuple_(jobs.c.lane, jobs.c.asked) < sa.tuple_(sa.literal(job.lane), sa.literal(job.asked))
        own = sa.select(sa.func.count()).where(
            jobs.c.owner == owner, jobs.c.status.in_(["running", "queued"]), jobs.c.on_device == job.on_device, earlier
        )
        return database.scalar(own) or 0

    def _row(self, owner: str, task: Task, coming: Collection[str], asked: float) -> dict[str, Any]:
        return {
            "owner": owner,
            "key": task.target,
            "model": self.model,
            "task": task.model_dump_json(),
            "on_device": task.on_device,
            "preparatory": task.preparatory,
            "needs": task.needs,
            "awaits": [need for need in task.needs if need in coming],
            "status": "waiting",
            "asked": asked,
        }


def _state(job: sa.Row[Any], ahead: int) -> State:
    progress = Progress.parse(job.progress) if job.progress and job.status == "running" else None
    return State(kind=job.status, progress=progress, ahead=ahead, problem=job.problem)
