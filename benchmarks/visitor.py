"""Sends the requests that the page sends, without a browser."""

import html
import re
import secrets
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx


class Visitor:
    def __init__(self, url: str, login: tuple[str, str] | None = None) -> None:
        self.token, self.window = secrets.token_hex(16), secrets.token_hex(8)
        self.http = httpx.Client(base_url=url, timeout=120, cookies={"blora-visitor": self.token})
        self.form: dict[str, Any] = {}  # Controls that are not at their defaults.
        if login:
            self.http.post("/login", data={"username": login[0], "password": login[1]}).raise_for_status()
        self.reload()

    def reload(self) -> str:
        self.session = secrets.token_hex(6)
        self.http.get("/").raise_for_status()
        config = self.http.get("/config").json()
        self.parts = {part["id"]: part for part in config["components"]}
        self.listeners = {listener["api_name"]: listener for listener in config["dependencies"]}
        return self.act("start")

    def act(self, listener: str, click: dict[str, Any] | None = None) -> str:
        """Gives the HTML that comes back."""
        answer = self.send(listener, click).raise_for_status().json()["data"]
        return "\n".join(value for value in answer if isinstance(value, str))

    def click(self, view: str, verb: str, clicked: str = "", answer: str = "", files: Sequence[str] = ()) -> str:
        return self.act("click", {"view": view, "do": verb, "id": clicked, "answer": answer, "files": files})

    def open(self, tab: str) -> str:
        return self.click("page", "open", tab)

    def place(self, role: str, *paths: Path) -> str:
        return self.click(f"{role}-slot", "drop", files=self.upload(*paths))

    def upload(self, *paths: Path) -> list[str]:
        with ExitStack() as opened:
            files = [("files", (path.name, opened.enter_context(path.open("rb")))) for path in paths]
            return list(self.http.post("/gradio_api/upload", files=files).raise_for_status().json())

    def download(self, link: str) -> None:
        with self.http.stream("GET", link) as response:
            deque(response.raise_for_status().iter_bytes(), 0)

    def send(self, name: str, click: dict[str, Any] | None = None) -> httpx.Response:
        def value(part: dict[str, Any]) -> Any:
            own = self.form | {"window": self.window, "turn": int(name != "start")}
            return (
                self.token
                if part["type"] == "browserstate"
                else own.get(part["props"].get("elem_id"), part["props"].get("value"))
            )

        listener = self.listeners[name]
        data = [value(self.parts[part]) for part in listener["inputs"]]
        body = {"data": data, "event_data": click, "fn_index": listener["id"], "session_hash": self.session}
        return self.http.post("/gradio_api/run/predict", json=body)


def links_in(page: str) -> list[str]:
    return [f"/{html.unescape(link)}" for link in re.findall(r'(?:src|href)="(gradio_api/[^"]+)"', page)]
