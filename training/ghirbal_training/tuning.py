"""`ghirbal calibrate`: thresholds from a platform's labelled posts, written into its policy."""

from pathlib import Path

import pandas as pd
import tomlkit

from ghirbal import Moderator
from ghirbal.schema import LANGUAGES, Language
from ghirbal_training.scoring import moderate_posts
from ghirbal_training.thresholds import Outcome, Promise, derive


def tune(moderator: Moderator, posts: pd.DataFrame, promise: Promise) -> dict[str, dict[Language, Outcome]]:
    """For each model, the languages that it was given posts in. Any other language keeps its thresholds."""
    # Copies of one text are one piece of evidence, however many verdicts a raid produced.
    posts = posts[posts.text != ""].assign(weight=lambda rows: rows.groupby("text").weight.transform("sum"))
    posts = moderate_posts(moderator, posts.drop_duplicates("text", keep="last"))
    outcomes = {}
    for model, rows in posts[posts.language.isin(LANGUAGES)].groupby("model"):
        promises = {language: promise for language in LANGUAGES if (rows.language == language).any()}
        outcomes[model] = derive(rows, promises, strict=True)
    return outcomes


def write_policy(outcomes: dict[str, dict[Language, Outcome]], base: Path | None, out: Path) -> None:
    """Keeps the rules, terms and comments of the policy in use, or else of the file at `out`."""
    base = base or (out if out.exists() else None)
    policy = tomlkit.parse(base.read_text(encoding="utf-8-sig") if base else "format_version = 1\n")
    models = policy.setdefault("thresholds", tomlkit.table(is_super_table=True))
    for model, languages in outcomes.items():
        models.setdefault(model, tomlkit.table(is_super_table=True))
        for language, outcome in languages.items():
            models[model][language] = {
                task: {"review": each.review, "remove": "off" if each.remove is None else each.remove}
                for task, each in outcome.thresholds.items()
            }
    out.write_text(tomlkit.dumps(policy), encoding="utf-8")
