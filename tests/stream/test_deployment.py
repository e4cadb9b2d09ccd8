import subprocess
from pathlib import Path

import psutil
import pytest

from ghirbal.devstack import TritonServer
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.models.triton.entry import write_entry
from tests.stream.peers import eventually

ROOT = Path(__file__).parents[2]
HEALTH_CHECK = ROOT / "deploy" / "triton_health.sh"
# Like a model that has lost its GPU: its process lives, and every call fails.
BREAKABLE = """
from pathlib import Path
from ghirbal.models.triton.server import ServedModel

class TritonPythonModel(ServedModel):
    def _respond(self, requests):
        assert not Path(__file__).with_name("broken").exists()
        return super()._respond(requests)
"""


@pytest.mark.skipif(bool(why_no_triton()), reason="Triton does not run here")
@pytest.mark.parametrize("fault", ["died", "fails"])
def test_the_health_check_stops_a_triton_whose_model_cannot_recover(tmp_path, fault):
    for model in ("compact", "unbuilt"):
        write_entry(tmp_path / "models" / model / "1")
    (tmp_path / "models/compact/1/model.py").write_text(BREAKABLE)
    with TritonServer(tmp_path, tmp_path / "models") as triton:
        url, pid = f"http://127.0.0.1:{triton.http_port}", triton.process.pid
        check = ["sh", HEALTH_CHECK, tmp_path / "models", url, str(pid)]
        assert subprocess.run(check).returncode == 0
        assert "compact runs on the " in triton.log.read_text()
        if fault == "died":
            for stub in psutil.Process(pid).children():
                stub.kill()
        else:
            (tmp_path / "models/compact/1/broken").touch()
        assert subprocess.run(check).returncode == 1
        assert eventually(lambda: not triton.running)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_a_checkout_on_windows_keeps_the_health_checks_line_ends(tmp_path):
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/", HEALTH_CHECK]
    subprocess.run(checkout, cwd=ROOT, check=True)
    assert b"\r" not in (tmp_path / "deploy/triton_health.sh").read_bytes()


@pytest.mark.parametrize("variable", ["GHIRBAL_CONSOLE_MODERATORS", "GHIRBAL_AUDIT_RATE"])
def test_compose_passes_on_the_users_variable(variable):
    assert f"{variable}: ${{{variable}:-}}" in (ROOT / "docker-compose.yml").read_text()
