from pathlib import Path
from typing import Annotated, Any

import typer

from ghirbal.cli.extras import needs_extra
from ghirbal.cli.options import DataOption


def train(
    recipe: Annotated[
        str, typer.Argument(help="A bundled recipe, such as compact or xlmr, or a .toml file.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    data: DataOption = Path("data"),
    corpus: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="Train on these in place of the recipe's corpora."),
    ] = None,
    add: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="Train on these as well.")
    ] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME", help="A hub name or a folder.")] = None,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Stop each run after this many steps.")] = None,
    licensed_only: Annotated[
        bool, typer.Option("--licensed-only", help="Skip corpora that state no licence.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change one key, such as corpora.osact5.weight=2."),
    ] = None,
    checkpoints: Annotated[
        Path, typer.Option(metavar="DIR", help="Where a stopped run resumes from.")
    ] = Path("~/.cache/ghirbal/checkpoints"),
) -> None:
    """Trains, exports and calibrates a model. Run it again to resume."""
    with needs_extra("train"):
        from ghirbal_training import train as training
        from ghirbal_training.export.folder import check_destination, model_name
        from ghirbal_training.recipe import CorpusUse, load_recipe

    options: dict[str, Any] = {"encoder": encoder, "max_steps": max_steps, "licensed_only": licensed_only}
    overrides = {key: value for key, value in options.items() if value}
    if corpus:
        overrides |= {
            "corpora": {name: {} for name in corpus},
            "development": {},
            "unlabelled": {},
            "augment": {},
        }
    chosen = load_recipe(recipe, overrides, assignments or [])
    if add:
        development = chosen.development and chosen.development | dict.fromkeys(add, 1.0)
        chosen = chosen.model_copy(
            update={"corpora": chosen.corpora | dict.fromkeys(add, CorpusUse()), "development": development}
        )
    check_destination(out)
    manifest = training.train(chosen, model_name(out, recipe), data, out, checkpoints.expanduser())
    typer.echo(f"Wrote {manifest.tag} to {out}")
