"""A worker's side of the queue: taking jobs, and saying how they go."""

import time
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from .database import Database, jobs
from .ownership import UNFINISHED, settle
from .progress import Progress
from .tasks import Task, Urgency, parse_task

DEATHS = 5
_KILLER = "It ended the worker several times without getting further, perhaps for lack of memory."


class Job(NamedTuple):
    owner: str
    task: Task

    @property
    def id(self) -> tuple[str, str]:
        return self.owner, self.task.target

    @property
    def row(self) -> sa.ColumnElement[bool]:
        return (jobs.c.owner == self.owner) & (jobs.c.key == self.task.target)


class Claims:
    """The jobs that one worker has on its device, or else beside it."""

    def __init__(self, database: Database, model: str, worker: str, *, on_device: bool) -> None:
        self.database, self.worker = database, worker
        self._ours = (jobs.c.worker == worker) & (jobs.c.on_device == on_device)
        offered = sa.select(jobs.c.owner, jobs.c.task).where(jobs.c.model == model, jobs.c.on_device == on_device)
        # Built once, since an idle worker does nothing but run these.
        self._lanes = sa.select(jobs.c.owner, jobs.c.key, jobs.c.lane).where(self._ours)
        self._unchecked = offered.where(jobs.c.status == "waiting", jobs.c.checked.is_(False)).limit(20)
        queued = offered.where(jobs.c.status == "queued", jobs.c.lane < sa.bindparam("before"))
        self._next = queued.order_by(jobs.c.lane, jobs.c.turn, jobs.c.asked).limit(1)

    def lanes(self) -> dict[tuple[str, str], int]:
        """The lane of each job that is still this worker's."""
        return self.database.read(lambda database: {(row[0], row[1]): row[2] for row in database.execute(self._lanes)})

    def take(self, before: int = 2 * len(Urgency)) -> Job | None:
        """The first queued job of a lane before this one."""

        def peek(database: sa.Connection) -> Job | None:
            row = database.execute(self._next, {"before": before}).first()
            return Job(row.owner, parse_task(row.task)) if row else None

        def claim(database: sa.Connection) -> Job | None:
            if job := peek(database):
                database.execute(jobs.update().where(job.row).values(status="running", worker=self.worker))
            return job

        return self.database.read(peek) and self.database.write(claim)

    def unchecked(self) -> list[Job]:
        """Waiting jobs that no worker has looked at yet."""
        rows = self.database.read(lambda database: database.execute(self._unchecked).all())
        return [Job(row.owner, parse_task(row.task)) for row in rows]

    def pass_check(self, job: Job) -> None:
        self.database.write(lambda database: database.execute(jobs.update().where(job.row).values(checked=True)))

    def refuse(self, job: Job, problem: str) -> None:
        self.database.write(lambda database: _fail(database, *job.id, problem))

    def hold(self, job: Job) -> None:
        """Say which job a death of the worker would be counted against."""
        change = jobs.update().where(self._ours).values(holding=job.row)
        self.database.write(lambda database: database.execute(change))

    def report(self, job: Job, progress: Progress) -> None:
        def record(database: sa.Connection) -> None:
            this = jobs.update().where(job.row, self._ours)
            database.execute(this.values(progress=progress.model_dump_json()))
            database.execute(this.where(jobs.c.furthest < progress.done).values(furthest=progress.done, deaths=0))

        self.database.write(record)

    def end(self, job: Job, problem: str) -> bool:
        """False if the job was no longer this worker's."""

        def record(database: sa.Connection) -> bool:
            if not database.execute(sa.select(jobs.c.key).where(job.row, self._ours)).first():
                return False
            if problem:
                _fail(database, *job.id, problem)
                return True
            database.execute(jobs.delete().where(job.row))
            for key, awaits in _awaiting(database, *job.id).items():
                rest = [need for need in awaits if need != job.task.target]
                database.execute(jobs.update().where(jobs.c.owner == job.owner, jobs.c.key == key).values(awaits=rest))
            settle(database, job.owner)
            return True

        return self.database.write(record)

    def give_back(self, job_id: tuple[str, str]) -> None:
        this = sa.tuple_(jobs.c.owner, jobs.c.key).in_([job_id])
        self.database.write(lambda database: _requeue(database, this & self._ours))


def busy_workers(database: Database) -> set[str]:
    query = sa.select(jobs.c.worker).distinct().where(jobs.c.worker.is_not(None))
    return database.read(lambda connection: set(connection.scalars(query)))


def take_back(database: Database, workers: Collection[str], *, died: bool) -> None:
    """Queue the jobs of workers that are gone. A death counts against the job that each was busy with."""
    theirs = jobs.c.worker.in_(workers)

    def record(connection: sa.Connection) -> None:
        if died:
            connection.execute(jobs.update().where(theirs, jobs.c.holding).values(deaths=jobs.c.deaths + 1))
        killers = sa.select(jobs.c.owner, jobs.c.key).where(theirs, jobs.c.deaths >= DEATHS)
        for owner, key in connection.execute(killers).all():
            _fail(connection, owner, key, _KILLER)
        _requeue(connection, theirs)

    database.write(record)


def forget_old_failures(database: Database) -> None:
    old = jobs.delete().where(~UNFINISHED, jobs.c.asked < time.time() - 7 * 24 * 3600)
    database.write(lambda connection: connection.execute(old))


def _requeue(database: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    database.execute(jobs.update().where(which).values(status="queued", worker=None, holding=False, progress=None))


def _fail(database: sa.Connection, owner: str, key: str, problem: str) -> None:
    """With it fails what somebody asked for that awaits it. Samples are only dropped, to be asked for again."""
    mine = jobs.c.owner == owner
    failing = jobs.c.key.in_(_awaiting(database, owner, key)) & (jobs.c.lane < 2 * Urgency.SAMPLES)
    failed = {"status": "failed", "problem": problem, "worker": None}
    database.execute(jobs.update().where(mine, (jobs.c.key == key) | failing).values(failed))
    settle(database, owner)


def _awaiting(database: sa.Connection, owner: str, need: str) -> dict[str, list[str]]:
    waiting = sa.select(jobs.c.key, jobs.c.awaits).where(jobs.c.owner == owner, jobs.c.status == "waiting")
    return {key: awaits for key, awaits in database.execute(waiting) if need in awaits}
