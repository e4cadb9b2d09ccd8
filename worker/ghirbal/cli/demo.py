"""`ghirbal demo`"""

import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ghirbal.cli.check import COLOURS, printable
from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import PolicyOption, load_settings
from ghirbal.cli.publish import SAMPLES
from ghirbal.errors import GhirbalError
from ghirbal.files import read_posts
from ghirbal.schema import Flag, Post
from ghirbal.settings import Settings

PATIENCE_SECONDS = 180
# The other settings describe the user's own servers, models and records.
FOLLOWED = ("console_", "queue_keep", "queue_claim", "audit_rate", "api_", "check_", "policy", "passthrough")


def demo(
    console: Annotated[bool, typer.Option(help="After the flags, serve the console until Ctrl-C.")] = True,
    port: Annotated[
        int | None, typer.Option(min=1, max=65_535, help="8080 unless console_port is set.")
    ] = None,
    policy: PolicyOption = None,
) -> None:
    """Starts local servers, streams sample posts through the real worker and shows the flags."""
    from ghirbal.devstack.stack import Stack, in_background
    from ghirbal.devstack.triton_install import why_no_triton
    from ghirbal.stream.publish import publish_posts
    from ghirbal.stream.worker import Worker

    followed = _followed(load_settings(policy=policy, console_port=port))
    # The servers would outlive a process that died without unwinding.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="ghirbal-demo-") as folder, Stack(Path(folder)) as stack:
        reason = why_no_triton()
        typer.echo(f"{reason} Scoring in-process." if reason else "Starting Kafka, Redis and Triton...")
        stack.start()
        settings = stack.settings.model_copy(update=followed)
        samples = [post for _, post in read_posts(SAMPLES, settings) if isinstance(post, Post)]
        publish_posts(samples, settings)
        with in_background(Worker(settings)) as running:
            flags = _read_flags(settings, running)
            typer.echo(f"\n{len(samples)} sample posts were judged, and {len(flags)} flagged:\n")
            for flag in sorted(flags, key=lambda flag: -flag.priority):
                typer.echo(_describe(flag))
            typer.echo("\nThe demo keeps nothing: its posts and verdicts are deleted when it stops.")
            if console:
                _open_console(settings)


def _followed(settings: Settings) -> dict[str, Any]:
    given = sorted(settings.model_fields_set)
    if ignored := [name for name in given if not name.startswith(FOLLOWED)]:
        typer.echo(f"The demo has its own servers and posts, so it ignores: {', '.join(ignored)}.")
    return {name: getattr(settings, name) for name in given if name.startswith(FOLLOWED)}


def _read_flags(settings: Settings, running: Future[None]) -> list[Flag]:
    from ghirbal.broker.reader import Reader

    deadline = time.monotonic() + PATIENCE_SECONDS
    with closing(Reader(settings, settings.kafka_group)) as reader:
        ends = reader.ends(reader.partitions(settings.posts_topic))
        while reader.committed(ends) != ends:
            if wait([running], timeout=0.2).done:
                running.result()
            if time.monotonic() > deadline:
                raise GhirbalError("The worker did not judge every post; see its log.")
        records = reader.read_all(reader.partitions(settings.flags_topic))
        return [Flag.model_validate_json(record.value) for record in records if record.value]


def _describe(flag: Flag) -> str:
    action = typer.style(f"{flag.action:6}", fg=COLOURS[flag.action], bold=True)
    scores = "".join(f"{head} {score:.2f}  " for head, score in (flag.model_dump()["scores"] or {}).items())
    return f"{action}  {flag.language}  {scores}({', '.join(flag.reasons)})\n        {printable(flag.text or '')}"


def _open_console(settings: Settings) -> None:
    with needs_extra("console"):
        from ghirbal.console.app import serve

    typer.echo(f"\nReview them at http://127.0.0.1:{settings.console_port}/ and press Ctrl-C to stop.")
    typer.echo(f"Send your own: GHIRBAL_KAFKA_BROKERS={settings.kafka_brokers} ghirbal publish FILE")
    threading.Thread(target=_show_verdicts, args=(settings,), daemon=True).start()
    serve(settings)


def _show_verdicts(settings: Settings) -> None:
    from ghirbal.broker.reader import Reader
    from ghirbal.console.records import Review, validated

    # Kafka goes away when the demo stops.
    with suppress(GhirbalError), closing(Reader(settings)) as reader:
        reader.assign(reader.beginnings(reader.partitions(settings.reviews_topic)))
        while True:
            for review in validated(reader.poll(), Review):
                outcome = "restore" if review.restore else review.outcome
                said = f"post {review.post_id}: {review.verdict} by {review.moderator}, so {outcome}"
                typer.echo(f"On {settings.reviews_topic}: {printable(said)}")
