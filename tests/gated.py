"""A real scheduler and a real worker whose steps are taken by the test, so that nothing races."""

from functools import partial

from blora_core.jobs.claims import Claims
from blora_core.jobs.runner import Runner
from blora_core.jobs.scheduler import Scheduler
from blora_core.jobs.workers.executor import Executor
from blora_core.jobs.workers.interface import Gone, PutDown, Report

STEP_SECONDS = 0.3  # Long enough for each step to be reported.


class GatedWorker:
    def __init__(self, studio, runner=None):
        self.runner = runner or Runner(studio.config, studio.spec, "cpu")
        self.runner.config, self.now = studio.config, 0
        claims = Claims(studio.jobs.database, studio.spec.model.id, "gated")
        self.scheduler = Scheduler(studio.config, studio.spec, claims, lambda: self.now)
        self._tell = partial(self.scheduler.hear, self)
        self._start()

    def _start(self):
        self._device, self._beside = (Executor(self.runner, self._tell, lambda: self.now) for _ in range(2))
        self._tell(Report(device="CPU", status="ready"))

    def send(self, order):
        for on_device in (True, False) if isinstance(order, PutDown) else [order.task.on_device]:
            (self._device if on_device else self._beside).take(order)

    def step(self, count=1):
        """On the device. False if there was nothing to do."""
        return any([self._step(self._device) for _ in range(count)])  # noqa: C419  All are to be taken.

    def step_beside(self):
        return self._step(self._beside)

    def _step(self, executor):
        self.scheduler.step()
        self.now += STEP_SECONDS
        worked = executor.step()
        executor.saver.submit(int).result()
        self.scheduler.step(giving=False)
        return worked

    def until(self, condition):
        for _ in range(2000):
            if condition():
                return
            self.step()
        raise AssertionError("it never happened")

    def finish(self):
        for _ in range(5000):
            if not (self.step() | self.step_beside() | self.step()):
                return
        raise AssertionError("the work never ended")

    def restart(self, *, died):
        self._tell(Gone(died=died))
        for executor in (self._device, self._beside):
            executor.put_away()  # As the end of its process would free its locks.
            executor.saver.shutdown()
        self._start()
        self.scheduler.step(giving=False)
