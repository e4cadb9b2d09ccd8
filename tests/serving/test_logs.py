import subprocess
import sys

import orjson

PROGRAM = """
import logging, structlog
from ghirbal.logs import configure_logging

logging.getLogger("kafka").setLevel("DEBUG")
configure_logging("debug")
text = "sec" + "ret"
logging.getLogger("kafka.producer").debug("Sending %s", text)
for node in range(1, 1000):
    logging.getLogger("kafka.conn").warning("Node %s is down", node)
try:
    len(text) / 0
except ZeroDivisionError:
    structlog.get_logger("ghirbal.stream").exception("batch_failed", posts=3)
"""


def test_logs_are_json_on_standard_error_without_repeats_and_debug_level_leaks_no_record():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    library, own = map(orjson.loads, done.stderr.splitlines())
    assert (library["event"], library["level"]) == ("Node 1 is down", "warning")
    assert (own["event"], own["posts"]) == ("batch_failed", 3)
    assert "ZeroDivisionError" in own["exception"]
    assert done.stdout == b""
    assert b"secret" not in done.stderr
