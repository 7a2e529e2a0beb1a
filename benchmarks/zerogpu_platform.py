"""ZeroGPU's side of the `spaces` package, on loopback, with the CPU for a card.

`Space` starts the studio under it. Run as a module, this file is that studio.
"""

import json
import os
import runpy
import signal
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from .processes import Server

ROOT = Path(__file__).parent.parent
GRACE_SECONDS = 20  # Calls of a few seconds on a shared CPU overrun by more than a minute's call on a card would.


@dataclass
class Call:
    token: str | None
    asked: int  # Seconds, as the package asks for them.
    began: float
    ended: float = 0
    process: int = 0

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.began

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            if self.process:
                os.kill(self.process, signal.SIGKILL)


class Allocator(ThreadingHTTPServer):
    """Grants calls while a token's quota lasts, and kills any that takes far longer than it asked for."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Requests)
        self.calls: list[Call] = []
        self.refused: list[Call] = []
        self.quotas: dict[str | None, float] = defaultdict(lambda: 3600)  # Seconds left.
        self.crowded = self.reusing = False  # Whether calls wait in line first, and whether processes outlive them.
        self._lock = threading.Lock()

    def calls_of(self, token: str) -> list[Call]:
        return [call for call in self.calls if call.token == token]

    def answer(self, verb: str, query: httpx.QueryParams) -> tuple[int, dict[str, Any]]:
        if verb == "schedule":
            return self._schedule(Call(query.get("token"), int(query["durationSeconds"]), time.monotonic()))
        if verb == "allow":
            self.calls[int(query["allowToken"])].process = int(query["pid"])
        elif verb == "release":
            call = self.calls[int(query["allowToken"])]
            call.ended = time.monotonic()
            self.quotas[call.token] -= call.seconds
            if not self.reusing:
                call.kill()
        return 200, {}

    def service_actions(self) -> None:
        for call in self.calls:
            if not call.ended and call.seconds > call.asked + GRACE_SECONDS:
                call.kill()

    def _schedule(self, call: Call) -> tuple[int, dict[str, Any]]:
        if call.asked > self.quotas[call.token]:
            self.refused.append(call)
            return 429, {"left": max(int(self.quotas[call.token]), 0), "wait": 2 * 3600}
        with self._lock:
            self.calls.append(call)
            number = len(self.calls) - 1
        return 200, {"allowToken": str(number), "idle": self.reusing, "nvidiaIndex": 0, "nvidiaUUID": "cpu"}


class _Requests(BaseHTTPRequestHandler):
    server: Allocator

    def do_POST(self) -> None:
        url = httpx.URL(self.path)
        status, answer = self.server.answer(url.path[1:], url.params)
        in_line = self.server.crowded and "allowToken" in answer
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if in_line else "application/json")
        self.end_headers()
        if in_line:
            self.wfile.write(b"event: ping\n\n")
            time.sleep(1)
        body = json.dumps(answer)
        self.wfile.write((f"event: succeeded\ndata: {body}\n\n" if in_line else body).encode())

    def log_message(self, *_: object) -> None:
        pass


class Space(Server):
    """`python app.py` as a Space runs it. A call for learning asks for so many seconds at most."""

    def __init__(self, home: Path, model: object, call_seconds: int) -> None:
        self.allocator = Allocator()
        threading.Thread(target=self.allocator.serve_forever, daemon=True).start()
        platform = {
            "SPACE_ID": "someone/studio",
            "GRADIO_SERVER_NAME": "127.0.0.1",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{self.allocator.server_port}",
        }
        program = [sys.executable, "-m", __name__, str(call_seconds), "--device", "cpu"]
        super().__init__(home, model, program, cwd=ROOT, **platform)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.allocator.shutdown()
        self.allocator.server_close()


def _run_the_app(call_seconds: int) -> None:
    import torch  # noqa: PLC0415

    if torch.version.cuda is None:  # The package patches what only a build for CUDA has.
        vars(torch.version)["cuda"] = "13.0"
        vars(torch._C)["_cuda_init"] = None
        vars(torch.cuda)["_is_in_bad_fork"] = bool
    from spaces.zero import torch as on_the_card  # noqa: PLC0415

    from blora_core.jobs.workers import zerogpu  # noqa: PLC0415

    vars(on_the_card).update(dict.fromkeys(["init", "move"], lambda *_, **__: None))
    vars(zerogpu).update(CALL_SECONDS=call_seconds, LEAST_CALL_SECONDS=min(call_seconds, zerogpu.LEAST_CALL_SECONDS))
    runpy.run_path(str(ROOT / "app.py"), run_name="__main__")


if __name__ == "__main__":
    _run_the_app(int(sys.argv.pop(1)))
