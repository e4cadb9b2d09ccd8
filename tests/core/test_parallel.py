import os
import sys

import pytest

from ghirbal import Settings
from ghirbal.pipeline.parallel import default_jobs

QUOTA = "/sys/fs/cgroup/cpu.max"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
@pytest.mark.parametrize(("quota", "jobs"), [("300000 100000", 3), ("50000 100000", 1), ("max 100000", 16)])
def test_the_default_number_of_jobs_keeps_to_a_containers_quota(monkeypatch, tmp_path, quota, jobs):
    (stand_in := tmp_path / "cpu.max").write_text(quota)
    real_open, exists = open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os.path, "exists", lambda path: path == QUOTA or exists(path))
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *more, **named: real_open(stand_in if path == QUOTA else path, *more, **named),
    )
    assert default_jobs(Settings()) == jobs
