"""A scheduler's side of the queue: taking jobs, and saying how they go."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from .database import Database, jobs
from .ownership import UNFINISHED, settle
from .progress import Progress
from .tasks import Task, Urgency, parse_task

DEATHS = 5
_KILLER = "It ended the worker several times without getting further, perhaps for lack of memory."
JobId = tuple[str, str]  # Its owner, and the key of the file that it makes.


class Offer(NamedTuple):
    """A job that could run."""

    id: JobId
    on_device: bool
    lane: int
    asked: float

    @property
    def owner(self) -> str:
        return self.id[0]

    @property
    def place(self) -> tuple[int, float]:
        """Among its owner's jobs. The lowest comes first."""
        return self.lane, self.asked


class Claims:
    """The jobs that one scheduler has taken."""

    def __init__(self, database: Database, model: str, scheduler: str) -> None:
        self.database, self._scheduler, self._ours = database, scheduler, jobs.c.worker == scheduler
        of_the_model = jobs.c.model == model
        # Built once, since an idle scheduler does nothing but run these.
        self._lanes = sa.select(*jobs.c["owner", "key", "lane"]).where(self._ours)
        unchecked = (of_the_model, jobs.c.status == "waiting", jobs.c.checked.is_(False))
        self._unchecked = sa.select(*jobs.c["owner", "task"]).where(*unchecked).limit(20)
        first = sa.func.min(jobs.c.lane * 1e10 + jobs.c.asked)  # SQLite takes the other columns from that row.
        queued = sa.select(*jobs.c["owner", "key", "on_device", "lane", "asked"], first).where(
            of_the_model, jobs.c.status == "queued"
        )
        self._offers = queued.group_by(jobs.c.owner, jobs.c.on_device).order_by(jobs.c.asked)

    def lanes(self) -> dict[JobId, int]:
        """The lane of each job that is still this scheduler's."""
        return {(row.owner, row.key): row.lane for row in self._rows(self._lanes)}

    def offers(self) -> list[Offer]:
        """Each person's most urgent queued job, on the device and beside it."""
        return [Offer((row.owner, row.key), row.on_device, row.lane, row.asked) for row in self._rows(self._offers)]

    def unchecked(self) -> list[tuple[str, Task]]:
        """The owners and tasks of waiting jobs that no worker has looked at yet."""
        return [(row.owner, parse_task(row.task)) for row in self._rows(self._unchecked)]

    def take(self, job: JobId) -> Task | None:
        """None if it is no longer queued."""
        change = jobs.update().where(_row(job), jobs.c.status == "queued").returning(jobs.c.task)
        change = change.values(status="running", worker=self._scheduler, holding=True)
        task = self.database.write(lambda database: database.scalar(change))
        return parse_task(task) if task else None

    def hold(self, job: JobId, *, holding: bool) -> None:
        """Say whether a death of its worker would be counted against it."""
        change = jobs.update().where(_row(job), self._ours).values(holding=holding)
        self.database.write(lambda database: database.execute(change))

    def note_check(self, job: JobId, problem: str) -> None:
        def record(database: sa.Connection) -> None:
            if database.execute(jobs.update().where(_row(job), UNFINISHED).values(checked=True)).rowcount and problem:
                _fail(database, *job, problem)

        self.database.write(record)

    def report(self, progresses: Mapping[JobId, Progress]) -> None:
        def record(database: sa.Connection) -> None:
            rows = [
                {"o": owner, "k": key, "p": one.model_dump_json(), "d": one.done}
                for (owner, key), one in progresses.items()
            ]
            database.execute(_REPORT.where(self._ours), rows)

        self.database.write(record)

    def end(self, job: JobId, problem: str) -> bool:
        """False if the job was no longer this scheduler's."""
        owner, target = job

        def record(database: sa.Connection) -> bool:
            if not database.execute(sa.select(jobs.c.key).where(_row(job), self._ours)).first():
                return False
            if problem:
                _fail(database, owner, target, problem)
                return True
            database.execute(jobs.delete().where(_row(job)))
            for key, awaits in _awaiting(database, owner, target).items():
                rest = [need for need in awaits if need != target]
                database.execute(jobs.update().where(_row((owner, key))).values(awaits=rest))
            settle(database, owner)
            return True

        return self.database.write(record)

    def give_back(self, ids: Collection[JobId], *, died: bool = False) -> None:
        self._requeue(sa.tuple_(jobs.c.owner, jobs.c.key).in_(ids) & self._ours, died=died)

    def take_over(self, alive: Callable[[], Collection[str]]) -> None:
        """Queue the jobs of schedulers that have died."""
        busy = {row.worker for row in self._rows(sa.select(jobs.c.worker).distinct().where(jobs.c.worker.is_not(None)))}
        if dead := busy - {self._scheduler, *alive()}:
            self._requeue(jobs.c.worker.in_(dead), died=True)

    def forget_old_failures(self) -> None:
        old = jobs.delete().where(~UNFINISHED, jobs.c.asked < time.time() - 7 * 24 * 3600)
        self.database.write(lambda database: database.execute(old))

    def _requeue(self, which: sa.ColumnElement[bool], *, died: bool) -> None:
        """A death counts against the jobs that were being worked on."""

        def record(database: sa.Connection) -> None:
            if died:
                database.execute(jobs.update().where(which, jobs.c.holding).values(deaths=jobs.c.deaths + 1))
            killers = sa.select(jobs.c.owner, jobs.c.key).where(which, jobs.c.deaths >= DEATHS)
            for owner, key in database.execute(killers).all():
                _fail(database, owner, key, _KILLER)
            database.execute(
                jobs.update().where(which).values(status="queued", worker=None, holding=False, progress=None)
            )

        self.database.write(record)

    def _rows(self, query: sa.Executable) -> Sequence[sa.Row[Any]]:
        return self.database.read(lambda database: database.execute(query).all())


_REPORT = (
    jobs.update()
    .where(jobs.c.owner == sa.bindparam("o"), jobs.c.key == sa.bindparam("k"))
    .values(
        progress=sa.bindparam("p"),
        furthest=sa.func.max(jobs.c.furthest, sa.bindparam("d")),
        deaths=sa.case((jobs.c.furthest < sa.bindparam("d"), 0), else_=jobs.c.deaths),  # Getting further clears them.
    )
)


def _row(job: JobId) -> sa.ColumnElement[bool]:
    return (jobs.c.owner == job[0]) & (jobs.c.key == job[1])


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
