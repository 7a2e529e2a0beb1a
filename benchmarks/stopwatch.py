"""Times work on a device, and keeps the figures in a JSON file."""

import gc
import json
import re
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch

from blora_core.engine.devices import GIB
from blora_core.engine.hardware import device_name

_KINDS = {"attention": "attention", "convolutions": "conv(?!ert)", "matrix products": "mm$"}


class Stopwatch:
    def __init__(self, device: str, folder: Path, setup: dict[str, Any], *, adding: bool) -> None:
        """`adding` keeps the figures of an earlier run, if that had the same setup."""
        self.device, name = torch.device(device), device_name(device)
        self.path = folder / (re.sub(r"\W+", "-", name).lower() + ".json")
        self.figures: dict[str, Any] = json.loads(self.path.read_text()) if adding and self.path.exists() else {}
        if self.figures.get("setup") != setup:
            unmeasured = {figure: {"stock_compiled": None} for figure in ("train_ms_per_step", "picture_s")}
            self.figures = {"device": name, "setup": setup} | unmeasured

    def note(self, figure: str, name: str, value: object) -> None:
        self.figures.setdefault(figure, {})[name] = value
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.figures, indent=2) + "\n")
        print(figure, name, value, flush=True)

    def time(self, figure: str, name: str, work: Callable[[], object], repeats: int, calls: int = 1) -> None:
        """The median of some repeats, each the mean of some calls. One call comes before them, as the warm-up."""
        gc.collect()
        with self._watching_memory(label := f"{figure}.{name}"):
            self.note("warm_up_s", label, round(self.seconds(work), 2))
            unit = 1000 if "_ms" in figure else 1
            runs = [round(self.seconds(work, calls) / calls * unit, 3) for _ in range(repeats)]
        self.note(figure, name, statistics.median(runs))
        self.note("range", label, [min(runs), max(runs)])

    def seconds(self, work: Callable[[], object], calls: int = 1) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            work()
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - started

    def profile(self, name: str, work: Callable[[], object], calls: int = 1) -> None:
        """Which share of the device's working time each kind of operator takes."""
        with torch.profiler.profile() as profiler:
            self.seconds(work, calls)
        times = Counter[str]()
        for event in profiler.key_averages():
            if event.key.startswith("aten::"):
                kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, event.key)), "the rest")
                times[kind] += event.self_device_time_total if self.device.type == "cuda" else event.self_cpu_time_total
        self.note("profile", name, {kind: round(spent / times.total(), 3) for kind, spent in times.most_common()})

    @contextmanager
    def _watching_memory(self, label: str) -> Iterator[None]:
        """Note the peak of the card's memory, or else of the process's."""
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            yield
            peak = torch.cuda.max_memory_reserved()
        else:
            done, sizes = threading.Event(), [psutil.Process().memory_info().rss]

            def watch() -> None:
                while not done.wait(0.05):
                    sizes.append(psutil.Process().memory_info().rss)

            threading.Thread(target=watch, daemon=True).start()
            yield
            done.set()
            peak = max(sizes)
        self.note("peak_memory_gib", label, round(peak / GIB, 2))
