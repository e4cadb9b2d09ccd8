"""One server process: start it, wait until it answers, and stop or kill it."""

import os
import random
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Self
from urllib.request import ProxyHandler, build_opener

from ghirbal.errors import GhirbalError

HOST = "127.0.0.1"
START_SECONDS = 240
STOP_SECONDS = 20
# Below those that the system gives to outgoing connections, which could take a port before its server starts.
PORTS = range(20_000, 32_000)

_ports = islice(cycle(PORTS), random.SystemRandom().randrange(len(PORTS)), None)


def free_port() -> int:
    for port in islice(_ports, len(PORTS)):
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise GhirbalError(f"Cannot listen on {HOST} at any port from {PORTS[0]} to {PORTS[-1]}.")


def http_ok(port: int, path: str) -> bool:
    try:
        # A proxy named in the environment could not reach this machine's loopback.
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}{path}", timeout=5):
            return True
    except OSError:
        return False


class Server(ABC):
    """Keeps its data and `log` in `folder`, and its ports and data across restarts."""

    name: str

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @abstractmethod
    def command(self) -> Sequence[str | Path]:
        """Installs and prepares whatever the command needs."""

    def environment(self) -> Mapping[str, str]:
        return os.environ

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def launch(self) -> None:
        """Starts the process without waiting for it, so that several can start side by side."""
        with self.log.open("ab") as log:
            # Its own process group: Ctrl-C must reach us first, and `kill` must reach its children.
            self.process = subprocess.Popen(
                self.command(),
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self) -> Self:
        try:
            if self.process is None:
                self.launch()
            deadline = time.monotonic() + START_SECONDS
            while not self.ready():
                if not self.running or time.monotonic() > deadline:
                    tail = self.log.read_text(encoding="utf-8", errors="replace")[-3000:]
                    raise GhirbalError(f"{self.name} did not start. Its log ends:\n{tail}")
                time.sleep(0.2)
        except BaseException:
            self.kill()
            raise
        return self

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        if self.process is not None:
            # macOS answers PermissionError for a group whose members have all exited.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def restart(self) -> None:
        """As after a crash."""
        self.kill()
        self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
