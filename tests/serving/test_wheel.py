import os
import subprocess
import sys
import venv
from pathlib import Path

import orjson

# Python's audit hook sees every socket that Python code opens.
CHECK_OFFLINE = """
import importlib.util, os, sys
sys.addaudithook(lambda event, _: os._exit(9) if event in ("socket.connect", "socket.getaddrinfo") else None)
assert not importlib.util.find_spec("torch")
import ghirbal.cli
assert ghirbal.__file__.startswith(sys.prefix)
ghirbal.cli.main()
"""


def test_check_works_from_a_wheel_outside_the_checkout_with_no_torch_and_no_network(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    uv, python = [sys.executable, "-m", "uv", "--system-certs"], tmp_path / "venv/bin/python"
    run(*uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, Path(__file__).parents[2])
    venv.create(tmp_path / "venv", symlinks=True)
    run(*uv, "pip", "install", "--python", python, *tmp_path.glob("*.whl"))
    texts = ["صباح الخير يا أصدقاء", "you stupid fucking idiot"]
    lines = run(python, "-c", CHECK_OFFLINE, "check", "--json", *texts).splitlines()
    assert [orjson.loads(line)["action"] == "allow" for line in lines] == [True, False]
    assert b"review" in run(python.with_name("ghirbal"), "check", "word " * 20_000)
