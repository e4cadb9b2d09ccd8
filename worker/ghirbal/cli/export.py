"""`ghirbal export`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import orjson
import typer

from ghirbal.cli.options import ConfigOption, load_settings
from ghirbal.errors import GhirbalError


def export(
    file: Annotated[Path, typer.Argument(help="A new .jsonl file; - is standard output.")] = Path("-"),
    reported: Annotated[
        bool,
        typer.Option("--reported", help="Only reports and appeals: for training, since they are no sample."),
    ] = False,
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
    rows = found.asked if reported else found.sampled
    lines = b"".join(orjson.dumps(row) + b"\n" for row in rows)
    try:
        if to_file:
            with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as private:
                private.write(lines)
        else:
            sys.stdout.buffer.write(lines)
    except OSError as error:
        raise GhirbalError(f"Cannot write {file}: {error.strerror}") from None

    audited = "" if reported else f", of which audit samples: {found.audited:,}"
    typer.echo(f"Labelled posts: {len(rows):,}{audited}.", err=True)
    left_out = {
        "Kafka no longer has their text": found.without_text,
        "their post was deleted": found.deleted,
        "they are on reports or appeals (see --reported)": 0 if reported else len(found.asked),
    }
    for cause, count in left_out.items():
        if count:
            typer.echo(f"Verdicts left out because {cause}: {count:,}.", err=True)
    if rows and not (reported or found.audited):
        typer.echo("Without audit samples these cannot show what was missed. Set audit_rate.", err=True)
