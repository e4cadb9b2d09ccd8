"""`ghirbal check`"""

import sys
from typing import Annotated

import typer

from ghirbal.cli.options import ConfigOption, ModelOption, PolicyOption, load_settings
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision

COLOURS = {"allow": "green", "review": "yellow", "remove": "red"}
SHOWN_CHARS = 200


def check(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One post for each argument.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print decisions as JSON Lines.")] = False,
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Shows the decision for each text."""
    decisions = Moderator(load_settings(config, model, policy)).moderate(texts)
    for text, decision in zip(texts, decisions, strict=True):
        if as_json:
            sys.stdout.buffer.write(decision.to_json() + b"\n")
        else:
            action = typer.style(f"{decision.action:6}", fg=COLOURS[decision.action], bold=True)
            # The text has its own line, where right-to-left script cannot reorder the figures.
            typer.echo(f"{action}  {_details(decision)}\n        {printable(text)}")


def printable(text: str) -> str:
    """Spells out control and direction characters, with which a post could redraw the terminal."""
    shown = "".join(
        it if it.isprintable() or it in "\u200c\u200d" else ascii(it)[1:-1] for it in text[:SHOWN_CHARS]
    )
    shown += "..." * (len(text) > SHOWN_CHARS)
    return shown.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def _details(decision: Decision) -> str:
    details = [decision.language]
    if decision.scores:
        details += [f"{head} {score:.2f}" for head, score in decision.scores.items()]
    if decision.labels and decision.labels.category:
        details.append(decision.labels.category)
    if decision.reasons:
        details.append(f"({', '.join(decision.reasons)})")
    return "  ".join(details)
