"""`ghirbal publish`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ghirbal.cli.options import ConfigOption, load_settings
from ghirbal.cli.score import BAD_ROWS_STATUS, EncodingOption, FormatOption, SheetOption
from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files import ReadOptions, read_posts
from ghirbal.schema import Post

SAMPLES = Path(__file__).parent.parent / "devstack" / "sample_posts.jsonl"


def publish(
    file: Annotated[Path | None, typer.Argument(help="Any file that `score` reads; - is stdin.")] = None,
    samples: Annotated[bool, typer.Option("--samples", help="Send the demo's posts instead.")] = False,
    config: ConfigOption = None,
    form: FormatOption = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
) -> None:
    """Sends a file's posts to the posts topic. Exits with 3 if a row was bad."""
    from ghirbal.stream.publish import publish_posts

    if bool(file) == samples:
        raise GhirbalError("Give either a FILE or --samples.")
    settings = load_settings(config)
    # Another file's row of the same number would pass for an edit. The worker names a post by its offset instead.
    options = ReadOptions(form, encoding or ReadOptions.encoding, sheet, row_ids=False)
    bad_rows = 0

    def posts() -> Iterator[Post]:
        nonlocal bad_rows
        for number, post in read_posts(file or SAMPLES, settings, options):
            if isinstance(post, BadRecordError):
                bad_rows += 1
                typer.echo(f"row {number}: {post}", err=True)
            else:
                yield post

    print(f"Published {publish_posts(posts(), settings):,} posts to '{settings.posts_topic}'.")
    if bad_rows:
        raise typer.Exit(BAD_ROWS_STATUS)
