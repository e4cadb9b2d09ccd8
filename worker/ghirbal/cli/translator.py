"""`ghirbal translator`"""

from pathlib import Path
from typing import Annotated

import typer

from ghirbal.errors import GhirbalError
from ghirbal.models.format.folder import MANIFEST
from ghirbal.models.translation import LocalTranslator
from ghirbal.models.triton.entry import write_entry


def translator(
    name: Annotated[str, typer.Argument(help="A folder, or a hub name such as Helsinki-NLP/opus-mt-ar-en.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="triton_repo/NAME/1 is ready to serve.")],
    prefix: Annotated[str, typer.Option(help="Goes before each sentence, such as '>>ara<< '.")] = "",
) -> None:
    """Fetches a translation model for a route to use."""
    if (out / MANIFEST).exists():
        raise GhirbalError(f"{out} holds a moderation model, whose tokenizer this would overwrite.")
    LocalTranslator(name, prefix, device="cpu").save(out)
    write_entry(out)
    typer.echo(f"Wrote the translator to {out}.")
