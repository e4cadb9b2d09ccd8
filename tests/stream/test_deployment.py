import subprocess
from pathlib import Path

import psutil
import pytest

from ghirbal.devstack import TritonServer
from ghirbal.devstack.install import why_no_triton
from ghirbal.models.triton.entry import write_entry
from tests.stream.peers import eventually

HEALTH_CHECK = Path(__file__).parents[2] / "deploy" / "triton_health.sh"


@pytest.mark.skipif(bool(why_no_triton()), reason="Triton does not run here")
def test_the_health_check_stops_a_triton_whose_model_process_died(tmp_path):
    for model in ("compact", "unbuilt"):
        write_entry(tmp_path / "models" / model / "1")
    with TritonServer(tmp_path, tmp_path / "models") as triton:
        url, pid = f"http://127.0.0.1:{triton.http_port}", triton.process.pid
        check = ["sh", HEALTH_CHECK, tmp_path / "models", url, str(pid)]
        assert subprocess.run(check).returncode == 0
        for stub in psutil.Process(pid).children():
            stub.kill()
        assert subprocess.run(check).returncode == 1
        assert eventually(lambda: not triton.running)
