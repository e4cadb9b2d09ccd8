"""A Redis that keeps nothing on disk unless `flags` say so."""

from collections.abc import Sequence
from pathlib import Path

from ghirbal.devstack.install import program
from ghirbal.devstack.server import HOST, Server


class RedisServer(Server):
    name = "Redis"

    def __init__(self, folder: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(folder)
        self.flags = flags

    @property
    def url(self) -> str:
        return f"redis://{self.address}"

    def command(self) -> list[str | Path]:
        return [
            program("redis-server", "Install it with `apt install redis-server` or `brew install redis`."),
            *("--bind", HOST, "--port", str(self.port), "--dir", self.folder, "--save", ""),
            *self.flags,
        ]
