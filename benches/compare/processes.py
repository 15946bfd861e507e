"""Starts the server, and a fresh process for each job. `src/job.rs` describes the exchange."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .results import TARGET

OUR_RUNNER = TARGET / "release" / "ours"
BINARIES = {"zarrkit": OUR_RUNNER, "floor": OUR_RUNNER, "zarrs": TARGET / "release" / "bench-zarrs"}

# Python's engines are forked from a process that has imported them and done nothing else.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["compare.job"])


def timed(*command: str | Path) -> tuple[float, int]:
    """Seconds, and the peak memory in MiB."""
    os.sync()
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss >> 10


class Failed(Exception):
    """The engine ended without an answer. It has printed why."""


class Process:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._lines = channel.makefile()

    def tell(self, line: str) -> None:
        self._channel.sendall(f"{line}\n".encode())

    def answer(self, timeout: float | None = None) -> str:
        self._channel.settimeout(timeout)
        line = self._lines.readline()
        if not line:
            raise Failed
        return line


def python_job(column: str, channel: socket.socket) -> None:
    from .job import main

    main(column, channel)


@contextmanager
def started(column: str, job: dict[str, Any]) -> Iterator[Process]:
    """A process that has opened its array and waits for the start. It is ended on leaving."""
    near, far = socket.socketpair()
    child: Any
    with far:
        if column in BINARIES:
            child = subprocess.Popen([BINARIES[column]], stdin=far.fileno(), stdout=far.fileno())
            wait = child.wait
        else:
            child = FORKS.Process(target=python_job, args=(column, far))
            child.start()
            wait = child.join
    with near:
        try:
            process = Process(near)
            process.tell(json.dumps(job))
            process.answer()
            yield process
        finally:
            child.kill()
            wait()


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._requests = process.stdin
        self._answers = process.stdout
        self.url = self._answers.readline().strip()

    def _ask(self, line: str) -> str:
        print(line, file=self._requests, flush=True)
        return self._answers.readline().strip()

    def empty_twin(self, array: str) -> str:
        return self._ask(array)

    def round_trips(self) -> int:
        """Since the last call. Only the server of a folder counts them."""
        return int(self._ask(""))


def point_s3_clients_at(url: str) -> None:
    """Every engine that is started from now on signs its requests, and looks for no other credentials."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=url,
        AWS_ALLOW_HTTP="true",
        AWS_REGION="us-east-1",
        AWS_ACCESS_KEY_ID="benchmark",
        AWS_SECRET_ACCESS_KEY="benchmark",
        AWS_EC2_METADATA_DISABLED="true",
    )


@contextmanager
def serving(*folder: os.PathLike[str]) -> Iterator[Server]:
    command = [TARGET / "release" / "serve", *folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        server = Server(process)
        point_s3_clients_at(server.url)
        try:
            yield server
        finally:
            process.terminate()
