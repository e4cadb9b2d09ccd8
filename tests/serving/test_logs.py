import subprocess
import sys

import orjson

PROGRAM = """
import logging
from ghirbal.logs import configure_logging, get_logger

logging.getLogger("kafka").setLevel("DEBUG")
configure_logging("debug")
text = "sec" + "ret"
logging.getLogger("kafka.producer").debug("Sending %s", text)
for node in range(1, 1000):
    logging.getLogger("kafka.conn").warning("Node %s is down", node)
try:
    len(text) / 0
except ZeroDivisionError:
    get_logger("ghirbal.stream").exception("batch_failed", posts=3)
"""


def test_logs_are_json_on_standard_error_without_repeats_and_debug_level_leaks_no_record():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    library, own = map(orjson.loads, done.stderr.splitlines())
    assert (library["event"], library["level"]) == ("Node 1 is down", "warning")
    assert (own["event"], own["posts"]) == ("batch_failed", 3)
    assert "ZeroDivisionError" in own["exception"]
    assert done.stdout == b""
    assert b"secret" not in done.stderr


def test_check_starts_without_the_libraries_that_it_does_not_use():
    command = [sys.executable, "-X", "importtime", "-m", "ghirbal", "check", "good morning"]
    done = subprocess.run(command, capture_output=True, check=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"structlog", "rich", "kafka", "redis", "pandas", "torch"}
