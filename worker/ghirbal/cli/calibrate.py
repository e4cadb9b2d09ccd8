"""`ghirbal calibrate`"""

import math
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from ghirbal.cli.compare import TimeOption, readable_posts, report_unread
from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import ConfigOption, DataOption, ModelOption, PolicyOption, load_settings
from ghirbal.errors import GhirbalError, describe_invalid

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {
    "posts": ("Posts", ",.0f"),
    "review": ("Reviewed in 1,000", ".1f"),
    "remove": ("Removed in 1,000", ".1f"),
    "hate": ("Hate caught", ".1%"),
    "offence": ("Offence caught", ".1%"),
    "precision": ("Flags that are right", ".1%"),
}


def calibrate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME|FILE]...",
            help="Files of plain posts, files of labelled posts, or corpora. With none: the posts topic.",
            show_default=False,
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="Reviews for each 1,000 posts. Needs no labels.")
    ] = None,
    recall: Annotated[
        float | None, typer.Option(help="The share of hate to flag; 0.95 unless a budget is given.")
    ] = None,
    offence_recall: Annotated[
        float | None, typer.Option(help="The share of offence to flag as well.")
    ] = None,
    wrongly_removed: Annotated[
        float | None, typer.Option(help="The share of harmless posts that may be removed; 0.005 by default.")
    ] = None,
    prevalence: Annotated[
        float | None, typer.Option(help="The abusive share of real traffic, if only a corpus stands for it.")
    ] = None,
    confidence: Annotated[float, typer.Option(help="How sure each bound is.")] = 0.9,
    since: TimeOption = None,
    until: TimeOption = None,
    sample: Annotated[int, typer.Option(min=1, help="Draw at most this many plain posts.")] = 100_000,
    data: DataOption = Path("data"),
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Sets thresholds for a review budget or a recall, and writes them into a policy."""
    with needs_extra("evaluate"):
        from ghirbal_training.calibration.calibrate import calibrate
        from ghirbal_training.calibration.inputs import is_plain, labelled_posts, sample_traffic
        from ghirbal_training.calibration.policy_file import check_replaceable, policy_text
        from ghirbal_training.calibration.trial import Trial
        from ghirbal_training.recipe import Targets
        from ghirbal_training.scoring import heads_of

    if budget is not None and (recall, offence_recall) != (None, None):
        raise GhirbalError("Give a recall or a budget, not both: each decides the other.")
    if not sources and budget is None:
        raise GhirbalError("Give a file of labelled posts, or a --budget, which needs no labels.")
    optional = {"wrongly_removed": wrongly_removed, "prevalence": prevalence}
    try:
        target = Targets(
            recall=0.95 if (recall, offence_recall, budget) == (None, None, None) else recall,
            offence_recall=offence_recall,
            budget=budget,
            confidence=confidence,
            **{name: value for name, value in optional.items() if value is not None},
        )
    except ValidationError as error:
        raise GhirbalError(
            f"{describe_invalid(error)}. A budget is a count, such as 30, and a share a fraction, such as 0.95."
        ) from None
    check_replaceable(out)
    settings = load_settings(config, model, policy or (out if out.exists() else None))
    out.parent.mkdir(parents=True, exist_ok=True)
    trial = Trial(settings)
    heads = heads_of(trial.present)

    names = list(dict.fromkeys(sources or []))
    plain: list[Path | None] = [Path(name) for name in names if is_plain(name, heads)]
    labelled = labelled_posts([name for name in names if Path(name) not in plain], data, heads)
    plain += [None] if since or until or not names else []
    unread: Counter[str] = Counter()
    posts = chain.from_iterable(readable_posts(file, settings, since, until, unread) for file in plain)
    traffic = sample_traffic((post.text or "" for post in posts), sample)
    report_unread(unread)
    if plain and traffic.empty:
        raise GhirbalError(f"There are no posts in {plain[0] or 'that range of the posts topic'}.")

    result = calibrate(trial, policy_text(settings.policy), target, labelled=labelled, traffic=traffic)
    out.write_text(result.policy, encoding="utf-8")
    _print_table(result.rows, confidence)
    typer.echo("\n".join([*result.notes, f"Wrote {out}"]))


def _print_table(rows: "pd.DataFrame", confidence: float) -> None:
    from rich.console import Console
    from rich.table import Table

    columns = {name: column for name, column in _COLUMNS.items() if name in rows}
    bounded = {"hate", "offence"} & set(columns)
    table = Table(
        "Language",
        *(title for title, _ in columns.values()),
        caption=f"In brackets: the least that it is, at {confidence:.0%} confidence." if bounded else None,
    )
    for language, row in rows.iterrows():
        cells = [
            ""
            if math.isnan(row[name])
            else f"{row[name]:{form}}" + (f" ({row['least_' + name]:.0%})" if name in bounded else "")
            for name, (_, form) in columns.items()
        ]
        table.add_row(str(language), *cells)
    Console().print(table)
