"""The real Gligabao server, in a network namespace that has only loopback, since it listens on every interface.

A listening socket stays in the namespace that made it, whichever process holds it. So each side makes the
listeners that the other side relays from. Run as a script, this file is the side within the namespace.
"""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

LOOPBACK = "127.0.0.1"
SERVER_PORT = 7878
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@contextlib.contextmanager
def gligabao_server(folder, *flags, config="", env=None, reach=()):
    """Run `gligabao serve FLAGS` with its files in `folder`, and yield its URL.

    `config` is TOML, and `env` is all of the server's environment. `reach` lists the test's loopback ports that the
    server may connect to, under the same numbers. Its output goes to `folder/server.log`.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gligabao.toml").write_text(config, encoding="utf-8")
    command = [Path(sys.executable).with_name("gligabao"), "serve", "--config", "gligabao.toml", "--db", "gb.db"]
    unshare = ["unshare", "--net", *(["--user", "--map-root-user"] if os.geteuid() else [])]
    with contextlib.ExitStack() as stack:
        front = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        ours, theirs = map(stack.enter_context, socket.socketpair())
        passed = (front.fileno(), theirs.fileno())
        process = subprocess.Popen(
            [*unshare, sys.executable, "-I", __file__, ",".join(map(str, (*passed, *reach))), *command, *flags],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **(env or {})},
            pass_fds=passed,
            stdout=stack.enter_context((folder / "server.log").open("w")),
            stderr=subprocess.STDOUT,
        )
        theirs.close()
        stack.callback(process.wait, 30)
        stack.callback(ours.close)  # the other side then stops the server, as it does if this process dies
        _, descriptors, _, _ = socket.recv_fds(ours, 1, len(reach) + 1)
        for descriptor, port in zip(descriptors, reach, strict=False):
            listener = stack.enter_context(socket.socket(fileno=descriptor))
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            _in_background(_relay, listener, port)
        url = f"http://{LOOPBACK}:{front.getsockname()[1]}"
        _wait_for_health(url, process, folder / "server.log")
        yield url


def _wait_for_health(url, process, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), direct.open(f"{url}/health", timeout=2):
            return
        time.sleep(0.05)
    raise RuntimeError(f"The Gligabao server did not start:\n{log.read_text()}")


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _relay(listener, port):
    with contextlib.suppress(OSError):
        while True:
            _in_background(_join, listener.accept()[0], port)


def _join(client, port):
    with contextlib.suppress(OSError), client, socket.create_connection((LOOPBACK, port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = _in_background(_copy, server, client)
        _copy(client, server)
        replies.join()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _serve_within(numbers, *command):
    front, control, *reach = map(int, numbers.split(","))
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the namespace has more than loopback"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    test = socket.socket(fileno=control)
    listeners = [socket.create_server((LOOPBACK, port)) for port in reach]
    socket.send_fds(test, [b"."], [listener.fileno() for listener in listeners])
    _in_background(_relay, socket.socket(fileno=front), SERVER_PORT)
    server = subprocess.Popen(command)
    _in_background(lambda: (test.recv(1), server.kill()))
    server.wait()


if __name__ == "__main__":
    _serve_within(*sys.argv[1:])
