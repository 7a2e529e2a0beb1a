"""A worker takes a task, reports its progress, and can be asked to put it down. This is all that is said either way."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol, get_args

from ...values.value import Value
from ..progress import Pace, Progress
from ..tasks import Task

Duty = Literal["device", "beside", "checks"]  # Learning and drawing; scores and selections; reading prompts early.
ALL_DUTIES: frozenset[Duty] = frozenset(get_args(Duty))


# Orders. A ticket names one job for as long as one worker has it.


class Run(NamedTuple):
    """Work on this, as soon as the job in hand can pause. A job that was paused goes on."""

    ticket: int
    owner: str
    task: Task


class PutDown(NamedTuple):
    """Stop, keeping what has been learned."""

    ticket: int


class Check(NamedTuple):
    """Say whether this can be seen to fail, without doing any of it."""

    ticket: int
    task: Task


Order = Run | PutDown | Check


# Events


class Report(Value):
    """What a worker says of itself. By its first it joins."""

    device: str
    status: str = "loading"
    activity: str = ""  # A download that is under way.
    failed: bool = False  # Its model did not load, and the status says why.
    duties: frozenset[Duty] = ALL_DUTIES
    serves: str = ""  # The one person whose jobs it takes, if it takes only theirs.

    @property
    def ready(self) -> bool:
        return self.status == "ready"


class Advanced(NamedTuple):
    ticket: int
    progress: Progress


class Saving(NamedTuple):
    """The job needs the device no more."""

    ticket: int


class Ended(NamedTuple):
    """The answer to `Run` or `Check`."""

    ticket: int
    problem: str = ""
    pace: Pace | None = None  # As it has been measured there.


class Left(NamedTuple):
    """The answer to `PutDown`."""

    ticket: int


class Gone(NamedTuple):
    """The worker has left, with all its jobs. It may join again."""

    died: bool


Event = Report | Advanced | Saving | Ended | Left | Gone


class Worker(Protocol):
    def send(self, order: Order) -> None:
        """It never waits."""


Tell = Callable[[Worker, Event], None]  # From any thread.


class Pool:
    """Keeps some workers alive, from `start` until `close`."""

    metered = False  # Whether the device's time is paid for by those who ask for it.

    def start(self, tell: Tell) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Returns once the workers have put their jobs down."""
        raise NotImplementedError

    def hear_from(self, owner: str) -> None:
        """Called within a request that shows this person to be waiting for their work."""
