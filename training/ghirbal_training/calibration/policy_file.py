"""Writes thresholds into a policy file, and keeps its rules, terms and comments."""

from pathlib import Path

import tomlkit

from ghirbal import GhirbalError
from ghirbal.pipeline.policy import load_policy
from ghirbal.schema import Language

# By model, language and head: `review`, `remove` or both.
Changes = dict[str, dict[Language, dict[str, dict[str, float | str]]]]


def check_replaceable(out: Path) -> None:
    if out.exists():
        try:
            load_policy(out)
        except GhirbalError as error:
            raise GhirbalError(
                f"{out} exists and is not a policy, so it is left as it is. Choose another --out. ({error})"
            ) from None


def policy_text(base: Path | None) -> str:
    return base.read_text(encoding="utf-8-sig") if base else "format_version = 1\n"


def with_changes(text: str, changes: Changes) -> str:
    """Removal stays off wherever the policy's writer turned it off."""
    policy = tomlkit.parse(text)
    for model, languages in changes.items():
        models = policy.setdefault("thresholds", tomlkit.table(is_super_table=True))
        by_name = models.get(model.partition("@")[0], {})
        exact = models.setdefault(model, tomlkit.table(is_super_table=True))
        for language, heads in languages.items():
            # What this command wrote earlier, for the exact model and language, is not the user's choice.
            chosen = [by_name.get("all", {}), by_name.get(language, {}), exact.get("all", {})]
            table = {head: dict(limits) for head, limits in exact.get(language, {}).items()}
            for head, limits in heads.items():
                off = {"remove": "off"} if "remove" in limits and _off(chosen, head) else {}
                table[head] = table.get(head, {}) | limits | off
            exact[language] = {head: _inline(limits) for head, limits in table.items()}
    return tomlkit.dumps(policy)


def _off(tables: list[dict], head: str) -> bool:
    return [table[head]["remove"] for table in tables if "remove" in table.get(head, {})][-1:] == ["off"]


def _inline(values: dict) -> dict:
    table = tomlkit.inline_table()
    table.update(values)
    return table
