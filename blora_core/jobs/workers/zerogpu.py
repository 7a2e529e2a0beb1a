"""A worker for each visitor of a ZeroGPU Space, whose jobs are done in short calls on their own quota.

A call runs in a fork of the server, and is paid for by the token of the request in whose context it is made.
"""

import contextvars
import itertools
import logging
import math
import queue
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from typing import ClassVar, NamedTuple

import cv2
import spaces

from ...downloads import auxiliary_file, weights_folder
from ...engine.load import Weights, load_model, load_weights
from ...engine.model import Model, check_text
from ...errors import InputError, failing_as
from ...store.config import Config
from ...store.library import Library
from ...values.model_spec import ModelSpec
from ...values.text import duration
from ..finishing import Unfinished
from ..progress import Pace, Progress
from ..runner import Runner, Work
from ..tasks import Draw, Learn, Task
from ..threads import started
from .child_process import ChildProcesses
from .executor import REPORT_SECONDS, explained, problem_of
from .interface import Advanced, Check, Ended, Gone, Left, Order, Pool, PutDown, Report, Run, Saving, Tell

CALL_SECONDS = 60  # The most that a call for learning asks for. A picture's asks for all that it takes.
LEAST_CALL_SECONDS = 10
PRESENCE_SECONDS = 8  # After which a page that has not been heard from counts as closed.
MARGIN = 1.15
LOADING_SECONDS_A_GB = 1.5  # Of auxiliary models, from the disk.
FIRST_GUESS = Pace(starting=6, learning=0.1, drawing=0.1, drafting=0.06)  # By arithmetic, until it has been measured.
_MORE_QUOTA = "Signing in to Hugging Face gives you more, and its PRO plan most."
log = logging.getLogger(__name__)


class ZeroGpu(Pool):
    """It is a worker too, which holds the weights on the host, and so can read prompts without a call."""

    metered = True
    present: ClassVar["ZeroGpu"]  # A call finds the weights by this: they are inherited, and never pickled.

    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self.config, self.spec, self.device = config, spec, device
        self.weights: Weights | None = None
        self._beside, self._visitors, self._lock = ChildProcesses(spec, [None]), dict[str, _Visitor](), threading.Lock()
        self._checks = queue.SimpleQueue[Order]()
        ZeroGpu.present = self
        cv2.setNumThreads(0)  # Its threads would not be there in a fork, which would wait for them for ever.
        Pace.note(
            config, spec, **FIRST_GUESS.overridden(**dict(Pace.read(config, spec))).model_dump(exclude={"format"})
        )

    def start(self, tell: Tell) -> None:
        self.tell = tell
        self._beside.start(tell)
        started(self._serve)

    def close(self) -> None:
        self._beside.close()

    def hear_from(self, owner: str) -> None:
        with self._lock:
            if owner in self._visitors:
                self._visitors[owner].heard()
            elif self.weights:
                self._visitors[owner] = _Visitor(self, owner)

    def part_from(self, visitor: "_Visitor") -> bool:
        """Unless they have just been heard from again."""
        with self._lock:
            if not visitor.present:
                del self._visitors[visitor.owner]
                self.tell(visitor, Gone(died=False))
            return visitor.owner not in self._visitors

    def send(self, order: Order) -> None:
        self._checks.put(order)

    def _serve(self) -> None:
        report = Report(device="ZeroGPU", duties=frozenset(["checks"]))
        self.tell(self, report)
        while problem := problem_of(self._load):
            self.tell(self, report.but(status=problem))
            time.sleep(30)
        self.tell(self, report.but(status="ready"))
        while True:
            if isinstance(order := self._checks.get(), Check):
                self.tell(self, Ended(order.ticket, problem_of(partial(self.check, order.task))))

    def _load(self) -> None:
        # They stay on the host. Moved to the card here, fused weights would come back as copies that no mix reaches.
        self.weights = load_weights(self.spec, self.device)

    def check(self, task: Task) -> None:
        assert self.weights
        for text in task.texts:
            check_text(self.weights.pipe, text)


class _Visitor:
    """The worker of one person, for as long as their page is open or their API call waits."""

    def __init__(self, pool: ZeroGpu, owner: str) -> None:
        self.pool, self.owner, self.library = pool, owner, Library(pool.config, owner)
        self._orders, self._news = deque[Order](), threading.Event()
        self._wanted: Run | None = None
        self._caution = 1.0  # It doubles whenever a call of theirs is ended for taking too long.
        self._tell = partial(pool.tell, self)
        self.heard()
        self._tell(Report(device="ZeroGPU", status="ready", duties=frozenset(["device"]), serves=owner))
        started(self._serve)

    def heard(self) -> None:
        """A token expires, so each call takes that of the latest request."""
        self._context, self._heard = contextvars.copy_context(), time.monotonic()

    @property
    def present(self) -> bool:
        return time.monotonic() - self._heard < PRESENCE_SECONDS

    def send(self, order: Order) -> None:
        self._orders.append(order)
        self._news.set()

    def _serve(self) -> None:
        while self.present or not self.pool.part_from(self):
            if self._orders:
                self._take(self._orders.popleft())
            elif not self._wanted:
                self._news.wait(1)
                self._news.clear()
            elif problem := problem_of(partial(self._work_on, order := self._wanted)):
                self._end(order, problem)

    def _take(self, order: Order) -> None:
        if isinstance(order, Run):
            self._wanted = order
        elif isinstance(order, PutDown):
            self._wanted = None if self._wanted and self._wanted.ticket == order.ticket else self._wanted
            self._tell(Left(order.ticket))

    def _end(self, order: Run, problem: str = "") -> None:
        self._wanted = None
        self._tell(Ended(order.ticket, problem))

    def _work_on(self, order: Run) -> None:
        """One call. All that needs no card is done before it or after."""
        task = order.task
        if self.library.has(task.target):
            return self._end(order)
        self.pool.check(task)
        before, seconds = self._share_done(task), self._prepare(task)
        ending = self._call_within_quota(order, seconds)
        if ending:
            self._tell(Saving(order.ticket))
            self._wanted = None
            threading.Thread(target=self._save, args=[order, ending], daemon=True).start()
        elif not self._orders and self.present and self._share_done(task) <= before:
            raise InputError("What was learned could not be saved, so no more GPU time is spent. The disk may be full.")
        return None

    def _save(self, order: Run, ending: "_Ending") -> None:
        unfinished = ending.unfinished
        problem = ending.problem or (problem_of(lambda: unfinished.finish()()) if unfinished else "")
        self._tell(Ended(order.ticket, problem))

    def _prepare(self, task: Task) -> float:
        """Fetch what a task needs, and give the seconds to ask for."""
        profile, pace = self.pool.spec.profile, Pace.read(self.pool.config, self.pool.spec)
        models = task.output.recipe.auxiliary_models(profile) if isinstance(task, Draw) else []
        for model in models:
            with failing_as(f"{model.name} could not be downloaded"):
                auxiliary_file(model) if model.file else weights_folder(model)
        loading = LOADING_SECONDS_A_GB * sum(model.gigabytes for model in models)
        steps = (task.seconds(pace.but(finishing=0), profile) or 0) * (1 - self._share_done(task))
        seconds = ((pace.starting or 0) + loading + steps) * MARGIN * self._caution
        return min(seconds, CALL_SECONDS) if task.preparatory else seconds

    def _call_within_quota(self, order: Run, seconds: float) -> "_Ending | None":
        """A learning makes do with a shorter call where the quota has no room for that one."""
        try:
            return self._context.copy().run(self._call, order, math.ceil(seconds))
        except Exception as error:
            refusal = str(getattr(error, "message", ""))
            if not refusal:
                raise
        room = re.search(r"(\d+)s requested vs. (\d+)s left", refusal)
        shorter = int(math.ceil(seconds) * int(room[2]) / int(room[1])) if room else 0
        if order.task.preparatory and LEAST_CALL_SECONDS <= shorter < seconds:
            return self._call_within_quota(order, shorter)
        self._caution *= 2 if "aborted" in refusal else 1
        raise InputError(" ".join(filter(None, [_cause(refusal), self._what_is_done(order.task), _cure(refusal)])))

    def _call(self, order: Run, seconds: int) -> "_Ending | None":
        """None if a learning is to go on in another call."""
        ending = None
        with closing(_on_the_card(self.owner, order.task, seconds)) as news:
            for item in news:
                if isinstance(item, _Ending):
                    ending = item
                    continue
                self._tell(Advanced(order.ticket, item))
                if self._is_to_stop(order):
                    break
        return ending

    def _is_to_stop(self, order: Run) -> bool:
        """A picture goes on to its end, unless it is itself put down. Orders are answered once the call is over."""
        waiting = self._orders.copy()
        return PutDown(order.ticket) in waiting or (order.task.preparatory and bool(waiting or not self.present))

    def _share_done(self, task: Task) -> float:
        return self.library.share_learned(task.card) if isinstance(task, Learn) else 0

    def _what_is_done(self, task: Task) -> str:
        if not isinstance(task, Learn):
            return "The picture was not drawn, and all that has been learned is kept."
        share = self._share_done(task)
        return (
            f"{task.card.name} is {share:.0%} learned, and that is kept."
            if share
            else f"{task.card.name} is not learned yet."
        )


def _cause(refusal: str) -> str:
    if "aborted" in refusal:
        return "Hugging Face ended the GPU's turn before it was over."
    if re.search("quota|limit", refusal):
        return "Your GPU time on Hugging Face is used up."
    log.warning("A call was refused: %s", refusal)
    return "Hugging Face had no GPU to give just now."


def _cure(refusal: str) -> str:
    if not re.search("quota|limit", refusal):
        return "Try again, and it goes on from there."
    wait = re.search(r"Try again in (?:(\d+) days?, )?(\d+):(\d+):(\d+)", refusal)
    seconds = (
        sum(int(part or 0) * unit for part, unit in zip(wait.groups(), (86400, 3600, 60, 1), strict=True))
        if wait
        else 0
    )
    return f"You can go on {f'in {duration(seconds)}' if seconds else 'tomorrow'}. {_MORE_QUOTA}"


class _Ending(NamedTuple):
    unfinished: Unfinished | None = None
    problem: str = ""


@spaces.GPU(duration=lambda _owner, _task, seconds: seconds)  # type: ignore[untyped-decorator]
def _on_the_card(owner: str, task: Task, seconds: int) -> Iterator[Progress | _Ending]:
    """One call. A learning that has not ended when the time is up saves its checkpoint, and yields no ending."""
    begun, pool = time.monotonic(), ZeroGpu.present
    try:
        runner = _fresh_runner(pool)
        with closing(runner.run(Library(pool.config, owner), task)) as work:
            unfinished = yield from _timed(work, task, begun, seconds, pool)
    except _OutOfTimeError:
        return
    except Exception as error:
        yield _Ending(problem=explained(error))
    else:
        yield _Ending(unfinished)


class _OutOfTimeError(Exception):
    pass


def _timed(work: Work, task: Task, begun: float, seconds: int, pool: ZeroGpu) -> Work:
    reported = stepped = time.monotonic()
    for number in itertools.count():
        try:
            progress = next(work)
        except StopIteration as end:
            unfinished: Unfinished | None = end.value
            return unfinished
        now, before = time.monotonic(), stepped
        stepped = now
        if not number:
            Pace.note(pool.config, pool.spec, starting=now - begun + 1)  # The fork takes about that much more.
        if task.preparatory and number and progress.done < progress.total and 2 * now - before - begun > 0.95 * seconds:
            raise _OutOfTimeError
        if not number or now - reported >= REPORT_SECONDS:
            reported = now
            yield progress
    raise AssertionError


def _fresh_runner(pool: ZeroGpu) -> Runner:
    """A process may serve one call after another, and then keeps only the model."""
    runner = Runner(pool.config, pool.spec, pool.device)
    runner.model = _model(pool)
    runner.model.encode_text.cache_clear()
    return runner


@cache
def _model(pool: ZeroGpu) -> Model:
    """Without graphs, whose recording a call would pay for each time."""
    return load_model(pool.spec, pool.device, weights=pool.weights)
