"""`ghirbal download`"""

from pathlib import Path
from typing import Annotated

import typer

from ghirbal.errors import GhirbalError


def download(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each corpus.")],
    corpora: Annotated[list[str] | None, typer.Argument(help="All of them, if none is named.")] = None,
    licensed_only: Annotated[
        bool, typer.Option("--licensed-only", help="Leave out corpora whose authors state no licence.")
    ] = False,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Serves REPOSITORY/COMMIT/PATH in place of GitHub.")
    ] = None,
) -> None:
    """Fetches the public corpora, and checks every file against its pinned checksum."""
    from ghirbal_training.data.download import GITHUB, SOURCES, download_corpus

    if unknown := [name for name in corpora or () if name not in SOURCES]:
        raise GhirbalError(f"There is no corpus {', '.join(unknown)}. Choose from: {', '.join(SOURCES)}.")
    failed = []
    for name in corpora or SOURCES:
        source = SOURCES[name]
        if licensed_only and not source.licensed:
            typer.echo(f"{name}: left out. {source.terms}")
            continue
        try:
            fetched = download_corpus(source, data / name, mirror or GITHUB)
        except (GhirbalError, OSError) as error:
            typer.echo(f"{name}: {error}", err=True)
            failed.append(name)
        else:
            typer.echo(f"{name}: {'fetched' if fetched else 'up to date'}. {source.credit}. {source.terms}")
    if failed:
        raise GhirbalError(f"Could not fetch {', '.join(failed)}. Another run fetches only what is missing.")
