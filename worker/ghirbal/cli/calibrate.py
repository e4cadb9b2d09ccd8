from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.table import Table

from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import (
    ConfigOption,
    CorporaArgument,
    DataOption,
    ModelOption,
    PolicyOption,
    load_settings,
)
from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.pipeline.moderator import Moderator


def calibrate(
    corpora: CorporaArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    recall: Annotated[
        float | None, typer.Option(help="The share of hate to flag; 0.95 unless a budget is given.")
    ] = None,
    offence_recall: Annotated[
        float | None, typer.Option(help="The share of offence to flag as well.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="Reviews for each 1,000 posts, in place of a recall.")
    ] = None,
    wrongly_removed: Annotated[
        float, typer.Option(help="The share of harmless posts that may be removed.")
    ] = 0.005,
    prevalence: Annotated[float, typer.Option(help="The share of real traffic that is abusive.")] = 0.02,
    confidence: Annotated[float, typer.Option(help="How sure each bound is.")] = 0.9,
    data: DataOption = Path("data"),
    config: ConfigOption = None,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """Derives thresholds from labelled posts, and writes them into a policy."""
    with needs_extra("evaluate"):
        from ghirbal_training.calibration.calibrate import calibrate, write_policy
        from ghirbal_training.data.corpora import as_harmless, held_out
        from ghirbal_training.recipe import Targets
        from ghirbal_training.scoring import heads_of

    if budget is not None and (recall, offence_recall) != (None, None):
        raise GhirbalError("Give a recall or a budget, not both: each decides the other.")
    try:
        target = Targets(
            recall=0.95 if (recall, offence_recall, budget) == (None, None, None) else recall,
            offence_recall=offence_recall,
            budget=budget,
            wrongly_removed=wrongly_removed,
            prevalence=prevalence,
            confidence=confidence,
        )
    except ValidationError as error:
        raise GhirbalError(f"{describe_invalid(error)}. Write a share as a fraction, such as 0.95.") from None
    settings = load_settings(config, model, policy or (out if out.exists() else None))
    out.parent.mkdir(parents=True, exist_ok=True)
    moderator = Moderator(settings)
    heads = heads_of(moderator)
    outcomes = calibrate(moderator, as_harmless(held_out(corpora, data, "dev", heads), heads), target)
    write_policy(outcomes, settings.policy, out)

    for tag, languages in outcomes.items():
        table = Table(
            *(
                "Language",
                "Posts",
                "Hate caught",
                "Offence caught",
                "Reviews per 1,000",
                "Precision",
                "Offence removed",
            ),
            title=tag,
            caption=f"Recall is a {confidence:.0%} lower bound. Load and precision assume {prevalence:.1%} abuse.",
        )
        for language, each in languages.items():
            table.add_row(
                language + " (pooled)" * each.pooled,
                *(str(each.posts), f"{each.hate_recall:.1%}", f"{each.offence_recall:.1%}"),
                *(f"{each.reviews_per_1000:.0f}", f"{each.precision:.1%}"),
                "off" if each.thresholds["offensive"].remove is None else f"{each.offence_removed:.1%}",
            )
        Console().print(table)
    typer.echo(f"Wrote {out}")
