"""Serve a folder on loopback, late: `python -m benchmarks.slow_server FOLDER SECONDS`.

It prints its port and runs until its input closes. It shares the CPUs with what it serves, so it
does as little as it can.
"""

import asyncio
import mmap
import re
import sys
from functools import cache
from pathlib import Path

FOLDER, DELAY = Path(sys.argv[1]), float(sys.argv[2])


@cache
def content_of(name):
    with open(FOLDER / name, "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            asyncio.get_running_loop().call_later(DELAY, self.answer, self.received.decode())
            self.received = b""

    def answer(self, request):
        method, path, _ = request.split(" ", 2)
        content, head = content_of(Path(path).name), "HTTP/1.1 200 OK\r\n"
        if wish := re.search(r"range: bytes=(\d+)-(\d+)", request):
            head = f"HTTP/1.1 206 OK\r\nContent-Range: bytes {wish[1]}-{wish[2]}/{len(content)}\r\n"
            content = content[int(wish[1]) : int(wish[2]) + 1]
        self.transport.write(f"{head}Content-Length: {len(content)}\r\n\r\n".encode())
        if method == "GET":
            self.transport.write(content)


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
