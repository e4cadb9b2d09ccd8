"""Triton outside Docker: NVIDIA's wheel, and a Python of its own with the libraries that models import."""

import hashlib
import platform
import shutil
import subprocess
from functools import cache, partial
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path

from ghirbal.devstack.install import cached, run
from ghirbal.errors import GhirbalError

WHEEL = "nvidia-pytriton==0.7.0"
# This Triton build corrupts string tensors under numpy 2, after reporting that it is ready.
NUMPY = "numpy==1.26.4"
# The last with a wheel of numpy 1, and the one in NVIDIA's image.
PYTHON = "3.12"


def why_no_triton() -> str | None:
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split("."))) < (2, 35):
        return "Triton runs outside Docker only on Linux with glibc 2.35 or later."
    if not (shutil.which("micromamba") or _installed_python()):
        return f"Triton runs outside Docker only with python{PYTHON} or micromamba installed."
    return None


def triton_python() -> Path:
    """The interpreter, outside any virtual environment. Its shared library is in `../lib` or the system's."""
    if reason := why_no_triton():
        raise GhirbalError(reason)
    if not shutil.which("micromamba") and (installed := _installed_python()):
        return installed
    return cached(f"python-{PYTHON}", _conda_python) / f"bin/python{PYTHON}"


def triton_packages() -> Path:
    """A folder with Triton under `pytriton/`, beside the libraries."""
    wanted = _model_requirements()
    digest = hashlib.sha256(" ".join([WHEEL, *wanted]).encode()).hexdigest()[:8]
    return cached(f"triton-2.51-{digest}", partial(_pip_triton, triton_python(), wanted))


def _model_requirements() -> list[str]:
    """Ghirbal's own, and a translator's if this environment can translate. Those take gigabytes."""
    markers = {"", "extra == 'translate'"} if find_spec("transformers") else {""}
    declared = (line.partition(";") for line in requires("ghirbal") or [])
    return [NUMPY, *(name for name, _, marker in declared if marker.strip() in markers)]


@cache
def _installed_python() -> Path | None:
    """It is run, because a version manager's stand-in for it can be on PATH without it."""
    if not (python := shutil.which(f"python{PYTHON}")):
        return None
    asked = subprocess.run(
        [python, "-c", "import sys; print(sys.base_prefix)"], capture_output=True, text=True
    )
    return None if asked.returncode else Path(asked.stdout.strip(), f"bin/python{PYTHON}")


def _conda_python(target: Path, scratch: Path) -> None:
    target.rmdir()
    run("micromamba", "create", "-yq", "-p", target, "-c", "conda-forge", f"python={PYTHON}")


def _pip_triton(python: Path, requirements: list[str], target: Path, scratch: Path) -> None:
    run(python, "-m", "venv", scratch / "pip")
    install = scratch / "pip/bin/pip", "install", "--target", target
    run(*install, *requirements)
    run(*install, "--no-deps", WHEEL)
    home = target / "pytriton/tritonserver"
    stub = home / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
    Path(shutil.copy(stub, home / "backends/python")).chmod(0o755)
