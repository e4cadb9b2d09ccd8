"""A Triton of these tests' own, whose models they may swap, break and kill."""

import random
import shutil
import string
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerClient

from ghirbal import Settings
from ghirbal.devstack import TritonServer
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.models.format.folder import BUNDLED, read_manifest, write_manifest
from ghirbal.models.triton.entry import write_entry

REPOSITORY = Path(__file__).parents[2] / "triton_repo"


def assert_close(probabilities, expected):
    """Within what one int8 rounding that falls the other way can do, as it may under another batch size."""
    assert (probabilities.shape, probabilities.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(probabilities, expected, atol=2e-3)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def copy_model(folder, shift=0.0):
    """The bundled model. `shift` moves its log-odds, which makes it another model with other scores."""
    shutil.copytree(BUNDLED / "compact", folder, dirs_exist_ok=True)
    manifest = read_manifest(folder)
    shifted = {
        stage: {
            language: {
                head: each.model_copy(update={"bias": each.bias + shift}) for head, each in heads.items()
            }
            for language, heads in getattr(manifest, stage).items()
        }
        for stage in ("first_stage", "calibration")
    }
    write_manifest(folder, manifest.model_copy(update=shifted | {"sieve": {}}))
    return folder


class Workshop:
    def __init__(self, server):
        self.server = server
        self.client = InferenceServerClient(server.address)
        self.settings = Settings(triton_url=server.address, triton_timeout_seconds=120)

    def folder(self, name):
        return self.server.repository / name / "1"

    def serve(self, name, shift=0.0):
        write_entry(copy_model(self.folder(name), shift))
        self.client.load_model(name)


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    if reason := why_no_triton():
        pytest.skip(reason)
    repository = tmp_path_factory.mktemp("repository")
    with TritonServer(
        tmp_path_factory.mktemp("triton"), repository, ["--model-control-mode=explicit"]
    ) as server:
        yield Workshop(server)


@pytest.fixture
def texts(request):
    """Normalised texts that no other test has put in the cache."""
    mark = "".join(random.Random(request.node.nodeid).choices(string.ascii_lowercase, k=6))
    return [f"{text} {mark}" for text in ("good morning", "you stupid idiot", "يا حمار يا كلب")]


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """Self-signed, so it is its own authority, for server and client alike."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
