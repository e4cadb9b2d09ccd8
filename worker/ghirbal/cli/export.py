"""`ghirbal export`"""

import sys
from pathlib import Path
from typing import Annotated

import orjson
import typer

from ghirbal.cli.options import ConfigOption, load_settings
from ghirbal.errors import GhirbalError


def export(
    file: Annotated[Path, typer.Argument(help="A new .jsonl file; - is standard output.")] = Path("-"),
    config: ConfigOption = None,
) -> None:
    """Writes moderators' verdicts as labelled posts, for calibrate, evaluate and train."""
    from ghirbal.console.export import labelled_posts

    to_file = str(file) != "-"
    if to_file and file.suffix != ".jsonl":
        raise GhirbalError("Verdicts are exported as JSON Lines. Give a name that ends in .jsonl.")
    if to_file and file.exists():
        raise GhirbalError(f"{file} exists, and may hold text that Kafka no longer has. Give a new name.")
    settings = load_settings(config)
    found = labelled_posts(settings)
    lines = b"".join(orjson.dumps(row) + b"\n" for row in found.rows)
    try:
        (file.write_bytes if to_file else sys.stdout.buffer.write)(lines)
    except OSError as error:
        raise GhirbalError(f"Cannot write {file}: {error.strerror}") from None

    typer.echo(f"Labelled posts: {len(found.rows):,}, of which audit samples: {found.audited:,}.", err=True)
    if found.without_text:
        typer.echo(
            f"Verdicts left out because Kafka no longer has their text: {found.without_text:,}.", err=True
        )
    if found.rows and not found.audited:
        typer.echo("Without audit samples these cannot show what was missed. Set audit_rate.", err=True)
