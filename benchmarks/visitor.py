"""Sends the requests that the page sends, without a browser."""

import html
import re
import secrets
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx


class Visitor:
    def __init__(self, url: str, login: tuple[str, str] | None = None) -> None:
        self.token, self.tab = secrets.token_hex(16), "create"
        self.http = httpx.Client(base_url=url, timeout=120, cookies={"blora-visitor": self.token})
        if login:
            self.http.post("/login", data={"username": login[0], "password": login[1]}).raise_for_status()
        self.reload()

    def reload(self) -> str:
        self.session = secrets.token_hex(6)
        self.http.get("/").raise_for_status()
        config = self.http.get("/config").json()
        self.parts = {part["id"]: part for part in config["components"]}
        self.listeners = [listener for listener in config["dependencies"] if listener["backend_fn"]]
        return self.act("then")

    def act(self, event: str, element: str | None = None, click: dict[str, str] | None = None, file: Any = None) -> str:
        """Fire the first listener for an event, on the element with this id. Gives the HTML that comes back."""
        listener = next(
            listener
            for listener in self.listeners
            for part, name in listener["targets"]
            if name == event and (not element or self.parts[part]["props"].get("elem_id") == element)
        )
        answer = self.send(listener, click, file).raise_for_status().json()["data"]
        return "\n".join(value for value in answer if isinstance(value, str))

    def click(self, view: str, verb: str, clicked: str = "", answer: str = "") -> str:
        return self.act("click", view, {"do": verb, "id": clicked, "answer": answer})

    def place(self, role: str, *paths: Path) -> str:
        return self.act("upload", f"{role}-upload", file=self.upload(*paths))

    def upload(self, *paths: Path) -> list[dict[str, Any]]:
        with ExitStack() as opened:
            files = [("files", (path.name, opened.enter_context(path.open("rb")))) for path in paths]
            stored = self.http.post("/gradio_api/upload", files=files).raise_for_status().json()
        return [{"path": path, "meta": {"_type": "gradio.FileData"}} for path in stored]

    def download(self, link: str) -> None:
        with self.http.stream("GET", link) as response:
            deque(response.raise_for_status().iter_bytes(), 0)

    def send(self, listener: dict[str, Any], click: dict[str, str] | None = None, file: Any = None) -> httpx.Response:
        def value(part: dict[str, Any]) -> Any:
            if part["props"].get("elem_id") == "tab":
                return self.tab
            return {"browserstate": self.token, "file": file}.get(part["type"], part["props"].get("value"))

        data = [value(self.parts[part]) for part in listener["inputs"]]
        body = {"data": data, "event_data": click, "fn_index": listener["id"], "session_hash": self.session}
        return self.http.post("/gradio_api/run/predict", json=body)


def links_in(page: str) -> list[str]:
    return [f"/{html.unescape(link)}" for link in re.findall(r'(?:src|href)="(gradio_api/[^"]+)"', page)]
