import json
from pathlib import Path
from typing import Annotated

import typer

from ghirbal.cli.check import printable
from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import (
    ConfigOption,
    CorporaArgument,
    DataOption,
    ModelOption,
    PolicyOption,
    load_settings,
)
from ghirbal.pipeline.moderator import Moderator


def evaluate(
    corpora: CorporaArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.json and report.html.")] = Path(
        "report"
    ),
    data: DataOption = Path("data"),
    split: Annotated[str, typer.Option(help="test or dev, of corpora that have splits.")] = "test",
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Measures decisions against labelled posts."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    with needs_extra("evaluate"):
        from ghirbal_training.data.corpora import held_out
        from ghirbal_training.evaluation.evaluate import evaluate
        from ghirbal_training.evaluation.report import as_html
        from ghirbal_training.scoring import heads_of

    out.mkdir(parents=True, exist_ok=True)
    moderator = Moderator(load_settings(config, model, policy))
    report = evaluate(moderator, held_out(corpora, data, split, heads_of(moderator)))
    (out / "report.json").write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    (out / "report.html").write_text(as_html(report), encoding="utf-8")

    table = Table(
        "Corpus", "Posts", "Flagged", "Macro-F1", box=None, caption=Text(f"In full: {out / 'report.html'}")
    )
    groups = [group for group in report["groups"] if group["language"] == "all"]
    for group in groups:
        scores = ", ".join(f"{task} {figures['macro_f1']}" for task, figures in group["tasks"].items())
        table.add_row(
            Text(group["corpus"]), str(group["posts"]), f"{group['actions']['all']['flagged']:.1f}%", scores
        )
    Console().print(table)
    for group in groups:
        heading = f"\n{printable(group['corpus'])}, under the policy {printable(report['policy'])}:"
        typer.echo("\n  ".join([heading, *group["flags"]["in_words"]]))
