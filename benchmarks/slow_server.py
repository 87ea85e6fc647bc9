"""Serve a folder on loopback, late: `python -m benchmarks.slow_server FOLDER SECONDS`.

It prints its port and runs until its input closes. It shares the CPUs with what it serves, so it
does as little as it can.
"""

import asyncio
import os
import re
import socket
import sys
from functools import cache
from pathlib import Path

FOLDER, DELAY = Path(sys.argv[1]), float(sys.argv[2])


@cache
def opened(name):
    descriptor = os.open(FOLDER / os.path.basename(name), os.O_RDONLY)
    return descriptor, os.fstat(descriptor).st_size


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""
        self.socket = transport.get_extra_info("socket")
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            asyncio.get_running_loop().call_later(DELAY, self.answer, self.received.decode())
            self.received = b""

    def answer(self, request):
        file, size = opened(request.split(" ", 2)[1])
        start, stop, head = 0, size, "HTTP/1.1 200 OK\r\n"
        if wish := re.search(r"range: bytes=(\d+)-(\d+)", request):
            start, stop = int(wish[1]), int(wish[2]) + 1
            head = f"HTTP/1.1 206 OK\r\nContent-Range: bytes {start}-{stop - 1}/{size}\r\n"
        os.write(self.socket.fileno(), f"{head}Content-Length: {stop - start}\r\n\r\n".encode())
        start += os.sendfile(self.socket.fileno(), file, start, stop - start)
        if start < stop:
            self.transport.write(os.pread(file, stop - start, start))


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
