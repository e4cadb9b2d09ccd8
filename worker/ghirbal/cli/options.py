"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ghirbal.settings import Routes, Settings

ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.", show_default=False)
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="DIR", help="A model's folder or name, for every route.", show_default=False
    ),
]
PolicyOption = Annotated[
    Path | None, typer.Option("--policy", metavar="FILE", help="A TOML policy file.", show_default=False)
]
CorporaArgument = Annotated[
    list[str], typer.Argument(metavar="NAME|FILE...", help="Public corpora, or files of labelled posts.")
]
DataOption = Annotated[Path, typer.Option(metavar="DIR", help="Where `ghirbal download` put the corpora.")]


def load_settings(
    config: Path | None = None, model: str | None = None, policy: Path | None = None, **options: Any
) -> Settings:
    """Options win over variables, and variables over the file. An option left at None changes nothing."""
    options |= {"routes": Routes.all_to(model) if model else None, "policy": policy}
    return Settings.load(config, **{key: value for key, value in options.items() if value is not None})
