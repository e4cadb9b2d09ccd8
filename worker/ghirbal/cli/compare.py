"""`ghirbal compare`"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Annotated

import orjson
import typer

from ghirbal.cli.check import printable
from ghirbal.cli.options import ConfigOption, load_settings
from ghirbal.cli.score import BAD_ROWS_STATUS
from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files import read_posts
from ghirbal.schema import ACTIONS, Action, Post
from ghirbal.settings import Settings

EXAMPLES = 5


def _time(text: str) -> datetime:
    at = datetime.fromisoformat(text)
    return at if at.tzinfo else at.replace(tzinfo=UTC)


TimeOption = Annotated[
    datetime | None,
    typer.Option(parser=_time, metavar="TIME", help="ISO 8601; UTC unless it says otherwise."),
]


def compare(
    file: Annotated[
        Path | None, typer.Argument(help="Posts, as for score. Without it: the posts topic.")
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="The candidate policy.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="The candidate model, for every route.")
    ] = None,
    candidate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The settings to change, in TOML.")
    ] = None,
    since: TimeOption = None,
    until: TimeOption = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many posts.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every change as JSON Lines.")] = False,
    config: ConfigOption = None,
) -> None:
    """Shows which actions a candidate policy or model would change. Publishes nothing."""
    from ghirbal.console.compare import judge_twice

    if file and (since or until):
        raise GhirbalError(
            "--since and --until choose a range of the posts topic. Leave out them or the file."
        )
    if not (policy or model or candidate):
        raise GhirbalError("Name what to try, with --policy, --model or --candidate.")
    present, proposed = load_settings(config), load_settings(config, model, policy, _changes=candidate)

    unread: Counter[str] = Counter()
    moves: Counter[tuple[Action, Action]] = Counter()
    examples: dict[tuple[Action, Action], list[str]] = {}
    posts = islice(readable_posts(file, present, since, until, unread), limit)
    for post, before, after in judge_twice(posts, present, proposed):
        moves[move := (before.action, after.action)] += 1
        if before.action == after.action:
            continue
        if as_json:
            change = {"post_id": before.post_id, "text": post.text, "present": before, "candidate": after}
            sys.stdout.buffer.write(orjson.dumps(change) + b"\n")
        elif moves[move] <= EXAMPLES:
            examples.setdefault(move, []).append(printable(f"{before.post_id}: {post.text}"))

    typer.echo(_summary(moves), err=as_json)
    for move, lines in sorted(examples.items()):
        typer.echo("\n  ".join([f"\n{move[0]} -> {move[1]}, {len(lines)} of {moves[move]:,}:", *lines]))
    report_unread(unread)
    if unread and file:
        raise typer.Exit(BAD_ROWS_STATUS)


def report_unread(unread: Counter[str]) -> None:
    if unread:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in unread.most_common())
        typer.echo(f"Records that are not posts: {causes}.", err=True)


def _rows(rows: Iterable[tuple[int, Post | BadRecordError]]) -> Iterator[Post | BadRecordError]:
    for number, item in rows:
        if isinstance(item, BadRecordError):
            typer.echo(f"row {number}: {item}", err=True)
        yield item


def readable_posts(
    file: Path | None,
    settings: Settings,
    since: datetime | None,
    until: datetime | None,
    unread: Counter[str],
) -> Iterator[Post]:
    """Those of the file, or else of that range of the posts topic. `unread` counts the other records by cause."""
    from ghirbal.console.compare import posts_between

    for item in _rows(read_posts(file, settings)) if file else posts_between(settings, since, until):
        if isinstance(item, BadRecordError):
            unread[item.cause] += 1
        else:
            yield item


def _summary(moves: Counter[tuple[Action, Action]]) -> str:
    changed = sum(count for (before, after), count in moves.items() if before != after)
    lines = [f"{changed:,} of {moves.total():,} actions would change.", ""]
    lines.append("present \\ candidate" + "".join(f"{after:>12}" for after in ACTIONS))
    lines += [
        f"{before:19}" + "".join(f"{moves[before, after]:12,}" for after in ACTIONS) for before in ACTIONS
    ]
    return "\n".join(lines)
