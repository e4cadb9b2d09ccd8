"""`ghirbal adapt`"""

from pathlib import Path
from typing import Annotated

import typer

from ghirbal.cli.check import printable
from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import ConfigOption, CorporaArgument, DataOption, load_settings
from ghirbal.errors import GhirbalError
from ghirbal.models.format.folder import find_model
from ghirbal.schema import LANGUAGES

_SHOWN_WORDS, _SHOWN_WEIGHT = 20, 1.5


def adapt(
    corpora: CorporaArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="The model to start from, if not that of the routes.")
    ] = None,
    data: DataOption = Path("data"),
    config: ConfigOption = None,
) -> None:
    """Adapts a model to your labelled posts, and writes it only if it is better."""
    from rich.console import Console
    from rich.table import Table

    with needs_extra("evaluate"):
        from ghirbal.models.local import LocalScorer
        from ghirbal_training.adapt.adapt import adapt
        from ghirbal_training.adapt.folder import write_adapted
        from ghirbal_training.adapt.posts import check_enough, read_posts, usable
        from ghirbal_training.calibration.figures import NO_AUDIT
        from ghirbal_training.calibration.trial import RememberingScorer
        from ghirbal_training.export.folder import check_destination

    settings = load_settings(config, model)
    names = sorted({settings.routes.for_language(language).model for language in LANGUAGES})
    if len(names) > 1:
        raise GhirbalError(f"The routes use {' and '.join(names)}. Name the one to adapt with --model.")
    source = find_model(names[0], settings.model_repository)
    if source.resolve() == out.resolve():
        raise GhirbalError(
            f"{out} is the model being adapted. Give another --out, so that you can compare them."
        )
    if out.exists():
        check_destination(out)
    scorer = LocalScorer(source, settings.device, settings.threads)
    present, scorer.correction = scorer.correction, None

    posts, left_out = usable(read_posts(corpora, data, scorer.manifest.heads))
    causes = ", ".join(f"{count:,} {cause}" for cause, count in left_out.items())
    typer.echo(f"Learning from {len(posts):,} posts." + (f" Left out: {causes}." if causes else ""))
    if present:
        typer.echo(
            f"{scorer.manifest.tag} is already adapted. What it learnt is replaced, so give all your labels."
        )
    check_enough(posts)
    adapted = adapt(RememberingScorer(scorer), posts, present)

    table = Table("On posts kept aside, %", "Before", "After")
    for name, row in adapted.figures.iterrows():
        table.add_row(str(name), f"{row.before:.1f}", f"{row.after:.1f}")
    Console().print(table)
    if posts.flags_only.all():
        typer.echo(NO_AUDIT)
    if adapted.refusal:
        raise GhirbalError(f"Nothing was written. {adapted.refusal}")
    weights = {
        word: max(each) for word, each in adapted.correction.words.items() if max(each) >= _SHOWN_WEIGHT
    }
    if words := sorted(weights, key=weights.__getitem__, reverse=True)[:_SHOWN_WORDS]:
        typer.echo(f"Words that now count most against a post: {', '.join(map(printable, words))}")

    manifest = write_adapted(source, adapted, len(posts), out)
    typer.echo(f"Wrote {manifest.tag} to {out}")
    if manifest.name != scorer.manifest.name:
        typer.echo(f"A policy's thresholds for '{scorer.manifest.name}' do not apply to '{manifest.name}'.")
    typer.echo("Set its budget with `ghirbal calibrate --model`, and try it with `ghirbal compare`.")
