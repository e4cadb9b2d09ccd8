"""The `ghirbal` command. Each command imports what it needs when it runs, so that start-up stays quick."""

import atexit
import gc
import sys
from importlib import import_module

import typer

from ghirbal.errors import GhirbalError
from ghirbal.logs import configure_logging

COMMANDS = {
    "Moderate": ("check", "score", "demo"),
    "Stream": ("run", "topics", "publish", "replay"),
    "Review": ("serve", "export", "compare"),
    "Models": ("download", "train", "import_model", "translator", "evaluate", "calibrate", "adapt"),
}

app = typer.Typer(
    help="Moderates Arabic, Tunisian, French and English posts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for panel, names in COMMANDS.items():
    for name in names:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        app.command(name.removesuffix("_model"), rich_help_panel=panel)(command)


def main() -> None:
    # The imported modules stay until the end, and then the process goes whole: neither is worth collecting.
    gc.freeze()
    atexit.register(gc.freeze)
    configure_logging()
    try:
        app()
    except (GhirbalError, OSError) as error:
        sys.exit(f"ghirbal: {error}")
