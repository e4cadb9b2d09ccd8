"""Model-labelled posts from templates: naming a group or denouncing hate is not hate, and their opposites."""

import random
import re
import tomllib
from pathlib import Path

import pandas as pd

from ghirbal_training.data.augment.spelling import to_arabizi

_TEMPLATES = Path(__file__).parent / "templates"
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")


def written(count: int, ordinary: pd.DataFrame, rng: random.Random) -> pd.DataFrame:
    books = []
    for path in sorted(_TEMPLATES.glob("*.toml")):
        books.append(book := tomllib.loads(path.read_text(encoding="utf-8")))
        chatter = ordinary.text[
            (ordinary.language == path.stem) & ordinary.text.str.fullmatch(r"[^\[\]{}|]{1,80}")
        ]
        book["lists"]["chatter"] = chatter.tolist() or [""]
    templates = [
        (book, kind, template)
        for book in books
        for kind in ("harmless", "offensive", "hate")
        for template in book[kind]
    ]
    rows = []
    for book, kind, template in rng.choices(templates, k=count):
        category, group = rng.choice(
            [(name, group) for name, groups in book["groups"].items() for group in groups]
        )
        text = _fill(template, book["lists"] | {"group": [group]}, rng)
        if rng.random() < book.get("latin", 0):
            text = to_arabizi(text, rng)
        text += rng.choice(["", "", ".", "!"])
        rows.append((text, kind != "harmless", kind == "hate", category if "{group}" in template else None))
    return pd.DataFrame(rows, columns=["text", "offensive", "hate", "category"])


def _fill(template: str, lists: dict[str, list[str]], rng: random.Random) -> str:
    text = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), template)
    return _SLOT.sub(lambda slot: _fill(rng.choice(lists[slot[1]]), lists, rng), text)
