"""`ghirbal calibrate`: thresholds from a platform's labelled posts, written into its policy."""

from pathlib import Path

import pandas as pd
import structlog
import tomlkit

from ghirbal import GhirbalError, Moderator
from ghirbal.schema import LANGUAGES, Language
from ghirbal_training.calibration.thresholds import Outcome, derive
from ghirbal_training.recipe import Targets
from ghirbal_training.scoring import moderate_posts


def calibrate(
    moderator: Moderator, posts: pd.DataFrame, target: Targets
) -> dict[str, dict[Language, Outcome]]:
    """For each model, the languages that it was given posts in. Any other language keeps its thresholds."""
    # Copies of one text are one piece of evidence, however many verdicts a raid produced.
    posts = moderate_posts(moderator, posts[posts.text != ""].drop_duplicates("text", keep="last"))
    outcomes: dict[str, dict[Language, Outcome]] = {}
    refusals = []
    for manifest in moderator.manifests:
        rows = posts[(posts.model == manifest.tag) & posts.language.isin(LANGUAGES)]
        targets = {language: target for language in LANGUAGES if (rows.language == language).any()}
        try:
            outcomes |= {manifest.tag: derive(rows, targets, manifest)} if targets else {}
        except GhirbalError as error:
            refusals.append(f"{manifest.tag}: {error}")
    if not outcomes:
        raise GhirbalError(" ".join(refusals) or "No post is in a supported language.")
    for refusal in refusals:
        structlog.get_logger().warning("a model keeps its thresholds", cause=refusal)
    return outcomes


def write_policy(outcomes: dict[str, dict[Language, Outcome]], base: Path | None, out: Path) -> None:
    """Keeps the rules, terms and comments of `base`, and leaves removal off wherever `base` turned it off."""
    policy = tomlkit.parse(base.read_text(encoding="utf-8-sig") if base else "format_version = 1\n")
    models = policy.setdefault("thresholds", tomlkit.table(is_super_table=True))
    for model, languages in outcomes.items():
        by_name = models.get(model.partition("@")[0], {})
        exact = models.setdefault(model, tomlkit.table(is_super_table=True))
        for language, outcome in languages.items():
            # What this command wrote earlier, for the exact model and language, is not the user's choice.
            chosen = [by_name.get("all", {}), by_name.get(language, {}), exact.get("all", {})]
            exact[language] = {
                head: {
                    "review": each.review,
                    "remove": "off" if each.remove is None or _off(chosen, head) else each.remove,
                }
                for head, each in outcome.thresholds.items()
            }
    out.write_text(tomlkit.dumps(policy), encoding="utf-8")


def _off(tables: list[dict], head: str) -> bool:
    return [table[head]["remove"] for table in tables if "remove" in table.get(head, {})][-1:] == ["off"]
