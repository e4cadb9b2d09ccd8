"""`ghirbal score`"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings
from ghirbal.errors import BadRecordError
from ghirbal.files import Format, ReadOptions, read_posts
from ghirbal.pipeline.batches import Batch
from ghirbal.pipeline.parallel import Lines, ParallelModerator
from ghirbal.schema import ACTIONS, Post

BAD_ROWS_STATUS = 3

FormatOption = Annotated[Format | None, typer.Option("--format", help="If the file's name does not say.")]
EncodingOption = Annotated[str | None, typer.Option(help="If it is not UTF-8: cp1256, utf-16...")]
SheetOption = Annotated[str | None, typer.Option(help="If several sheets of a workbook hold posts.")]


def score(
    file: Annotated[Path, typer.Argument(help="JSON, CSV, TSV, xlsx or one post a line; - is stdin.")],
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
    form: FormatOption = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Processes for a large file; with the bundled model, one a core."),
    ] = None,
) -> None:
    """Writes a decision for each post of a file, in order, as JSON Lines. Exits with 3 if a row was bad."""
    settings = load_settings(config, model, policy)
    moderator = ParallelModerator(settings, jobs)
    run = _Run(moderator)
    options = ReadOptions(form, encoding or ReadOptions.encoding, sheet, before_waiting=run.flush)
    try:
        for number, post in read_posts(file, settings, options):
            if isinstance(post, BadRecordError):
                run.refuse(number, post)
            else:
                run.add(post)
    except Exception:
        # Posts read before a file turned out to be damaged still get their decisions.
        run.flush()
        raise
    else:
        run.flush()
    finally:
        moderator.close()
    run.report(run.summary() + "\n")
    if run.bad_rows:
        raise typer.Exit(BAD_ROWS_STATUS)


class _Run:
    def __init__(self, moderator: ParallelModerator) -> None:
        self.bad_rows = 0
        self._moderator = moderator
        self._batch: Batch[Post] = Batch()
        self._actions: Counter[str] = Counter()
        self._next_line = 100_000

    def add(self, post: Post) -> None:
        if self._batch.add(post, len(post.text or "")):
            self._write_all(self._moderator.submit(self._batch.take()))

    def refuse(self, number: int, error: BadRecordError) -> None:
        self.bad_rows += 1
        self.report(f"row {number}: {error}\n")

    def flush(self) -> None:
        if batch := self._batch.take():
            self._write_all(self._moderator.submit(batch))
        self._write_all(self._moderator.finish())

    def _write_all(self, batches: Iterable[Lines]) -> None:
        for lines in batches:
            self._write(lines)

    def _write(self, lines: Lines) -> None:
        sys.stdout.buffer.write(lines.text)
        sys.stdout.buffer.flush()
        self._actions += lines.actions
        if sys.stderr.isatty() and not sys.stdout.isatty():
            self.report(self.summary())
        elif self._actions.total() >= self._next_line:
            self._next_line += 100_000
            self.report(self.summary() + "\n")

    def summary(self) -> str:
        actions = ", ".join(f"{action} {self._actions[action]:,}" for action in ACTIONS)
        return f"Posts {self._actions.total():,}: {actions}. Bad rows {self.bad_rows:,}."

    def report(self, message: str) -> None:
        """On a terminal, a message takes the place of the running count."""
        typer.echo(("\r\x1b[K" if sys.stderr.isatty() else "") + message, err=True, nl=False)
