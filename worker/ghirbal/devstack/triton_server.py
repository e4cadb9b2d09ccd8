"""NVIDIA's Triton, serving a model repository with this very copy of Ghirbal."""

import os
from collections.abc import Sequence
from pathlib import Path

import ghirbal
from ghirbal.devstack.install import run
from ghirbal.devstack.server import HOST, Server, free_port, http_ok
from ghirbal.devstack.triton_install import PYTHON, triton_packages, triton_python


class TritonServer(Server):
    """`address` is the gRPC one. It counts as started once every model that it loads is ready."""

    name = "Triton"

    def __init__(self, folder: Path, repository: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(folder)
        self.repository = repository.resolve()
        self.flags = flags
        self.http_port = free_port()
        self.metrics_port = free_port()
        self._memory_prefix = f"ghirbal_triton_{self.port}_"

    def command(self) -> list[str | Path]:
        packages = triton_packages()
        self._make_models_environment(packages)
        home = packages / "pytriton/tritonserver"
        ports = {"grpc": self.port, "http": self.http_port, "metrics": self.metrics_port}
        return [
            home / "bin/tritonserver",
            f"--model-repository={self.repository}",
            f"--backend-directory={home / 'backends'}",
            f"--cache-directory={home / 'caches'}",
            f"--backend-config=python,shm-region-prefix-name={self._memory_prefix}",
            "--allow-gpu-metrics=false",
            "--exit-timeout-secs=3",
            *(f"--{service}-address={HOST}" for service in ports),
            *(f"--{service}-port={port}" for service, port in ports.items()),
            *self.flags,
        ]

    def environment(self) -> dict[str, str]:
        # Models run in an embedded Python that ignores PYTHONPATH. It takes the environment of the first
        # python3 on PATH, and must load that Python's shared library.
        first = {
            "PATH": str(self.folder / "venv/bin"),
            "LD_LIBRARY_PATH": str(triton_python().parents[1] / "lib"),
        }
        return os.environ | {
            name: os.pathsep.join(filter(None, [path, os.environ.get(name)])) for name, path in first.items()
        }

    def ready(self) -> bool:
        return super().ready() and http_ok(self.http_port, "/v2/health/ready")

    def kill(self) -> None:
        super().kill()
        for region in Path("/dev/shm").glob(f"{self._memory_prefix}*"):
            region.unlink(missing_ok=True)

    def _make_models_environment(self, packages: Path) -> None:
        """An empty environment that sees Triton's packages and our Ghirbal."""
        run(triton_python(), "-m", "venv", "--clear", "--without-pip", self.folder / "venv")
        site = self.folder / f"venv/lib/python{PYTHON}/site-packages"
        (site / "triton.pth").write_text(f"{packages}\n", encoding="utf-8")
        (site / "ghirbal").symlink_to(Path(ghirbal.__file__).parent)
