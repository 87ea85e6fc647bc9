"""A web server on loopback that serves a folder and notes what is asked of it."""

import os
import re
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from colds.files import remote


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        server.requests.append(self)
        file = server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if status := server.intercept(self):
            return self.reply(status, f"No: {self.path}".encode())
        if not file.is_file():
            return self.reply(404, b"")
        content = file.read_bytes()
        headers = {
            "ETag": f'"{file.stat().st_mtime_ns}"',
            "Last-Modified": self.date_time_string(file.stat().st_mtime),
        }
        wish = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (wish and server.ranges):
            return self.reply(200, content, headers)
        start, stop = int(wish[1]), min(int(wish[2]) + 1, len(content))
        if start >= stop:
            return self.reply(416, b"")
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
        return self.reply(206, content[start:stop], headers)

    do_HEAD = do_GET

    def reply(self, status, content, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.server.bytes_sent += len(content)
            self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    ranges = True
    bytes_sent = 0

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.intercept = lambda request: None  # may give a status to answer with


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.005,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves `tmp_path`, to a client that has seen no host yet and retries without delay."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setitem(
        remote.RETRIES,
        "backoff",
        {
            "init_backoff": timedelta(milliseconds=1),
            "max_backoff": timedelta(milliseconds=2),
            "base": 2,
        },
    )
    monkeypatch.setattr("colds.files.named._hosts", set())
    remote._store.cache_clear()
    with running(Server(tmp_path)) as server:
        yield server
        remote._store.cache_clear()
