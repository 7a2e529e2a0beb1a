"""Asking for work, and asking after it. A job is found by the files that it is to make."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, EnqueueOptions, WorkflowStatus
from filelock import FileLock

from ..errors import failing_as
from ..store.config import Config
from ..values.model_spec import ModelSpec
from .roster import Report, Roster
from .tasks import Lane, Learn, Progress, State, Task

APPLICATION = "blora"
VERSION = "1"  # Pinned, so that jobs outlive an upgrade.
WORKFLOW = "work"
ACTIVE = ["PENDING", "ENQUEUED", "DELAYED"]
STOPPED = ["ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
UNTIL_RELEASED = 10**8
ASKED_FOR = [lane for lane in Lane if lane != Lane.SAMPLES]  # Cards ask for their samples by themselves.


class Jobs:
    """The queues of one base model."""

    def __init__(self, config: Config, spec: ModelSpec) -> None:
        self.spec = spec
        config.state.mkdir(parents=True, exist_ok=True)
        with FileLock(config.state / "setup.lock"):  # Two first runs would race to create the tables.
            engine = _connect(config)
            self.roster = Roster(engine)
        self.client = DBOSClient(system_database_engine=engine, application_name=APPLICATION)

    def queue_name(self, lane: Lane) -> str:
        return f"{lane}-{self.spec.model.id}"

    def workers(self) -> list[Report]:
        return [report for report in self.roster.alive() if report.model == self.spec.model.id]

    def enqueue(self, owner: str, tasks: Sequence[Task], request: str, *, held: bool = False) -> None:
        """Queue the tasks of one request. A held task stays out of its queue until `release` finds its needs met."""
        turns = {lane: self._next_turn(owner, lane) for lane in {task.lane for task in tasks}}
        for task in tasks:
            options: EnqueueOptions = {
                "workflow_name": WORKFLOW,
                "queue_name": self.queue_name(task.lane),
                "app_version": VERSION,
                "authenticated_user": owner,
                "priority": turns[task.lane],
                "attributes": {"targets": task.targets, "needs": task.needs, "request": request},
            }
            if isinstance(task, Learn):
                options |= {"deduplication_id": f"{owner}/{task.card.id}", "duplication_policy": "return-existing"}
            if held:
                options["delay_seconds"] = UNTIL_RELEASED
            self.client.enqueue(options, owner, task.model_dump_json(), request)
            turns[task.lane] += 1

    def release(self) -> None:
        """Let go of each held job whose needs nobody is still making."""
        active = self.active()
        making = {(job.authenticated_user, target) for job in active for target in _listed(job, "targets")}
        for job in active:
            if job.status == "DELAYED" and not making & {
                (job.authenticated_user, key) for key in _listed(job, "needs")
            }:
                self.client.set_workflow_delay(job.workflow_id, delay_seconds=0)

    def making(self, owner: str) -> set[str]:
        return {target for job in self.active(owner) for target in _listed(job, "targets")}

    def requests(self, owner: str) -> set[str]:
        return {job.attributes["request"] for job in self.active(owner, ASKED_FOR) if job.attributes}

    def awaited(self, owner: str) -> set[str]:
        """The files that somebody's picture is waiting for."""
        return {key for job in self.active(owner, ASKED_FOR) for key in _listed(job, "needs")}

    def states(self, owner: str, targets: Collection[str]) -> dict[str, State]:
        """The state of the latest job for each target that has one which is not done."""
        active, states = self.active(), dict[str, State]()
        jobs = [job for job in active if job.authenticated_user == owner]
        if set(targets) - {target for job in jobs for target in _listed(job, "targets")}:
            jobs[:0] = self.client.list_workflows(
                user=owner, status=STOPPED, load_input=False, limit=200, sort_desc=True
            )[::-1]
        for job in jobs:
            states |= {target: _state(job, target, active) for target in _listed(job, "targets") if target in targets}
        return states

    def cancel(self, owner: str, targets: Collection[str], lanes: Collection[Lane] = tuple(Lane)) -> None:
        jobs = [job for job in self.active(owner, lanes) if any(key in targets for key in _listed(job, "targets"))]
        self.client.cancel_workflows([job.workflow_id for job in jobs])

    def report(self, job: str, worker: str, progress: Progress | None) -> bool:
        """Publish progress. False if the job has been cancelled, or given to another worker."""
        (status,) = self.client.list_workflows(workflow_ids=[job], load_input=False, load_output=False)
        if (ours := status.status == "PENDING" and status.executor_id == worker) and progress:
            self.client.update_workflow_attributes(job, {"progress": progress.model_dump()}, merge=True)
        return ours

    def active(self, owner: str | None = None, lanes: Collection[Lane] = tuple(Lane)) -> list[WorkflowStatus]:
        queues = [self.queue_name(lane) for lane in lanes]
        return self.client.list_workflows(
            user=owner, status=ACTIVE, queue_name=queues, load_input=False, load_output=False
        )

    def forget_old(self) -> None:
        day_ago = (datetime.now(UTC) - timedelta(days=1)).isoformat()
        old = self.client.list_workflows(completed_before=day_ago, load_input=False, load_output=False, limit=500)
        self.client.delete_workflows([job.workflow_id for job in old])

    def _next_turn(self, owner: str, lane: Lane) -> int:
        """A priority that makes people take turns: after one's own last job, or at the front for one's first."""
        turns = [(job.authenticated_user, job.priority or 1) for job in self.active(lanes=[lane])]
        own = [turn for user, turn in turns if user == owner]
        return max(own) + 1 if own else min((turn for _, turn in turns), default=1)


def _connect(config: Config) -> sa.Engine:
    url = sa.make_url(config.database_url)
    sqlite = url.get_backend_name() == "sqlite"
    with failing_as(f"The job database {url} cannot be opened"):
        DBOS.migrate(config.database_url)
    if not sqlite:
        return sa.create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, max_overflow=30)
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, max_overflow=-1)
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys=ON"))
    with engine.connect() as database:
        database.exec_driver_sql("PRAGMA journal_mode=WAL")  # Pages read while workers write.
    return engine


def _listed(job: WorkflowStatus, attribute: str) -> list[str]:
    return list((job.attributes or {}).get(attribute, ()))


def _state(job: WorkflowStatus, target: str, active: Sequence[WorkflowStatus]) -> State:
    match job.status:
        case "PENDING":
            progress = (job.attributes or {}).get("progress")
            return State(kind="running", progress=progress if progress and progress["target"] == target else None)
        case "ENQUEUED":
            rivals = [other for other in active if other.queue_name == job.queue_name and other.status != "DELAYED"]
            return State(kind="queued", ahead=sum(_order(other) < _order(job) for other in rivals))
        case "DELAYED":
            return State(kind="waiting")
        case "CANCELLED":
            return State(kind="stopped")
        case "ERROR":
            return State(kind="failed", problem=str(job.error))
        case _:
            return State(kind="failed", problem="It ended the worker several times, perhaps for lack of memory.")


def _order(job: WorkflowStatus) -> tuple[bool, int, int]:
    return job.status != "PENDING", job.priority or 0, job.created_at or 0
