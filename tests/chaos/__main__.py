"""Streams posts through three workers while things break, then looks for every post."""

import argparse
import sys
import tempfile
from pathlib import Path

from ghirbal.devstack.stack import Stack
from tests.chaos.cluster import three_broker_stack
from tests.chaos.run import Run

DELIVERIES = ["at-least-once", "exactly-once"]

parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
parser.add_argument("--posts", type=int, default=20_000)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--brokers", type=int, choices=[1, 3], default=3)
parser.add_argument("--minutes", type=float, default="inf", help="deal no more faults after this long")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--delivery", choices=DELIVERIES, help="both, one after the other, if left out")
parser.add_argument("--careless", action="store_true", help="commit before the write; the check must fail")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="ghirbal-chaos-"))
print(f"Logs and data are in {folder}")
sound = True
with (three_broker_stack if options.brokers == 3 else Stack)(folder) as stack:
    stack.start()
    for delivery in [options.delivery] if options.delivery else DELIVERIES:
        run = Run(stack, folder / delivery, delivery, options.seed, options.careless)
        findings = run.play(options.posts, run.draw_faults(options.faults), 60 * options.minutes)
        print(f"{delivery}: {findings}\n{'sound' if findings.sound else 'FAILED'}")
        sound &= findings.sound
sys.exit(0 if sound else 1)
