"""`ghirbal demo`"""

import signal
import sys
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

from ghirbal.cli.check import COLOURS, printable
from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import PolicyOption
from ghirbal.cli.publish import SAMPLES
from ghirbal.errors import GhirbalError
from ghirbal.files import read_posts
from ghirbal.schema import Post
from ghirbal.settings import Settings

PATIENCE_SECONDS = 180


def demo(
    console: Annotated[bool, typer.Option(help="After the flags, serve the console until Ctrl-C.")] = True,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The console's port.")] = 8080,
    policy: PolicyOption = None,
) -> None:
    """Starts local servers, streams sample posts through the real worker and shows the flags."""
    from ghirbal.devstack.install import why_no_triton
    from ghirbal.devstack.stack import Stack, in_background
    from ghirbal.stream.publish import publish_posts
    from ghirbal.stream.worker import Worker

    # The servers would outlive a process that died without unwinding.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="ghirbal-demo-") as folder, Stack(Path(folder)) as stack:
        reason = why_no_triton()
        typer.echo(f"{reason} Scoring in-process." if reason else "Starting Kafka, Redis and Triton...")
        stack.start()
        settings = stack.settings.model_copy(update={"console_port": port, "policy": policy})
        samples = [post for _, post in read_posts(SAMPLES, settings) if isinstance(post, Post)]
        publish_posts(samples, settings)
        with in_background(Worker(settings)) as running:
            flags = _read_flags(settings, len(samples), running)
            typer.echo(f"\n{len(samples)} sample posts were judged, and {len(flags)} flagged:\n")
            for flag in sorted(flags, key=lambda flag: -flag["priority"]):
                typer.echo(_describe(flag))
            if console:
                _open_console(settings)


def _read_flags(settings: Settings, posts: int, running: Future[None]) -> list[dict[str, Any]]:
    from ghirbal.stream.clients import connect_consumer

    decisions: dict[bytes, Any] = {}
    flags: dict[bytes, Any] = {}
    deadline = time.monotonic() + PATIENCE_SECONDS
    with connect_consumer(settings) as consumer:
        consumer.subscribe([settings.decisions_topic, settings.flags_topic])
        while len(decisions) < posts or len(flags) < sum(
            it["action"] != "allow" for it in decisions.values()
        ):
            if running.done():
                running.result()
            if time.monotonic() > deadline:
                raise GhirbalError(f"The worker judged only {len(decisions)} of {posts} posts; see its log.")
            for partition, records in consumer.poll(500).items():
                found = flags if partition.topic == settings.flags_topic else decisions
                found.update((record.key, orjson.loads(record.value)) for record in records)
    return list(flags.values())


def _describe(flag: dict[str, Any]) -> str:
    action = typer.style(f"{flag['action']:6}", fg=COLOURS[flag["action"]], bold=True)
    scores = "".join(f"{task} {score:.2f}  " for task, score in (flag["scores"] or {}).items())
    reasons = ", ".join(flag["reasons"])
    return f"{action}  {flag['language']}  {scores}({reasons})\n        {printable(flag['text'])}"


def _open_console(settings: Settings) -> None:
    with needs_extra("console"):
        from ghirbal.console.app import serve

    typer.echo(f"\nReview them at http://127.0.0.1:{settings.console_port}/ and press Ctrl-C to stop.")
    typer.echo(f"Send your own: GHIRBAL_KAFKA_BROKERS={settings.kafka_brokers} ghirbal publish FILE")
    serve(settings)
