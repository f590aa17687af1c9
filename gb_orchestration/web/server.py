"""Running the application under uvicorn, beside the caller's own work."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from gb_orchestration.errors import GbError

GRACE_SECONDS = 1  # an event stream never ends by itself


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    """A listening socket. `option` is the flag that chooses another port."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise GbError(
            f"Cannot listen on {host} port {port}: {cause}. If another program has it, stop that or change {option}."
        ) from None


@contextmanager
def running(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Answer requests in a thread until the block ends."""
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=GRACE_SECONDS)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise GbError("The API did not start. Run `gb --debug serve` to see why.")
            time.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        thread.join(GRACE_SECONDS + 2)
