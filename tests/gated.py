"""A real worker whose steps are taken by the test, so that nothing races."""

import itertools

from blora_core.jobs.claims import Claims, take_back
from blora_core.jobs.runner import Runner
from blora_core.jobs.scheduler import Scheduler


class GatedWorker:
    def __init__(self, studio, runner=None):
        self.studio, self.runner = studio, runner or Runner(studio.config, studio.spec, "cpu")
        self.runner.config = studio.config
        self._start()

    def _start(self):
        clock = itertools.count().__next__  # Every step is late enough to look at the queue.
        self.device, self.scoring = (
            Scheduler(
                Claims(self.studio.jobs.database, self.studio.spec.model.id, "gated", on_device=on), self.runner, clock
            )
            for on in (True, False)
        )

    def step(self, count=1):
        for _ in range(count):
            self.device.step()

    def until(self, condition):
        for _ in range(2000):
            if condition():
                return
            self.step()
        raise AssertionError("it never happened")

    def finish(self):
        for _ in range(5000):
            if not (self.device.step() | self.scoring.step()):
                return
        raise AssertionError("the work never ended")

    def restart(self, *, died):
        for running in self.device._running:
            running.work.close()  # As the end of its process would free its locks.
        self.device._saver.shutdown()
        take_back(self.studio.jobs.database, ["gated"], died=died)
        self._start()
