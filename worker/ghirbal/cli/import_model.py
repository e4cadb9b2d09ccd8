from pathlib import Path
from typing import Annotated

import typer

from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import DataOption


def import_model(
    source: Annotated[str, typer.Argument(help="A sequence classifier's hub name or folder.")],
    label: Annotated[
        list[str],
        typer.Option(metavar="LABEL=MEANING", help="What a label means: offensive, hate or a category."),
    ],
    corpus: Annotated[list[str], typer.Option(metavar="NAME|FILE", help="Labelled posts to calibrate on.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    data: DataOption = Path("data"),
) -> None:
    """Makes a model folder of a Hugging Face classifier."""
    with needs_extra("train"):
        from ghirbal_training.data.corpora import as_harmless, held_out
        from ghirbal_training.export.folder import check_destination
        from ghirbal_training.imported import import_classifier

    check_destination(out)
    mapping = {name: meaning for name, _, meaning in (each.rpartition("=") for each in label)}
    manifest = import_classifier(source, mapping, as_harmless(held_out(corpus, data, "dev")), out)
    typer.echo(f"Wrote {manifest.tag} to {out}")
