"""A stand-in for the Hugging Face Hub, on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folders = {}  # By repository id.
        self.requests = []
        self.answering, self.finishing = threading.Event(), threading.Event()  # Cleared, it stalls.
        self.go_on()

    def go_on(self):
        self.answering.set()
        self.finishing.set()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.server.answering.wait()
        parts = urlsplit(self.path).path.removeprefix("/api/models").strip("/").split("/")
        folder, body = self.server.folders.get("/".join(parts[:2])), None
        files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.*")} if folder else {}
        if files and parts[2:3] == ["resolve"]:
            body = files.get("/".join(parts[4:]))
        elif files and parts[2:3] == ["tree"]:
            tree = [
                {"type": "file", "path": n, "size": len(d), "oid": hashlib.sha1(d).hexdigest()}
                for n, d in files.items()
            ]
            body = json.dumps(tree).encode()
        elif files:
            siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
            body = json.dumps({"id": "/".join(parts[:2]), "sha": "0" * 40, "siblings": siblings}).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound" if files else "RepoNotFound")
        self.end_headers()
        return body or b""

    def do_GET(self):
        body = self.do_HEAD()
        self.wfile.write(body[:1000])
        if self.path.endswith(".safetensors"):
            self.server.finishing.wait()
        self.wfile.write(body[1000:])

    def log_message(self, *_):
        pass
