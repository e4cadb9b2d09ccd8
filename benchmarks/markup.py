"""How many actions change when real posts are wrapped in markup, and what hostile markup costs.

python benchmarks/markup.py FILE [COUNT]
"""

import html
import random
import sys
import time
from pathlib import Path

from ghirbal import Moderator, Post, Settings
from ghirbal.files import read_posts
from ghirbal.text.normalise import normalise

WRAPPERS = {
    "HTML paragraph": lambda text: f"<p>{html.escape(text)}</p>",
    "HTML with styles": lambda text: (
        f'<div dir="auto"><span style="color:#333333">{html.escape(text)}</span></div>'.replace("\n", "<br>")
    ),
    "HTML link": lambda text: f'<a href="https://example.com/post/12" rel="nofollow">{html.escape(text)}</a>',
    "Markdown bold": lambda text: f"**{text.strip()}**",
    "Markdown link": lambda text: f"[{text}](https://example.com/post/12)",
    "BBCode": lambda text: f"[size=4][color=#0000ff][b]{text}[/b][/color][/size]",
    "Spoiler bars": lambda text: f"||{text.strip()}||",
}
HOSTILE = [
    "<a ",
    "<div>",
    "[quote]",
    "[a='",
    "**a*",
    "![",
    "[a](",
    "`a``",
    "||a ",
    '"',
    " 'a'a",
    ":abc",
    "ÃƒÂ",
]


def main(path: Path, count: int) -> None:
    settings = Settings()
    texts = [post.text for _, post in read_posts(path, settings) if isinstance(post, Post) and post.text]
    texts = random.Random(0).sample(texts, min(count, len(texts)))
    moderator = Moderator(settings)
    plain = moderator.moderate(texts)
    for name, wrap in WRAPPERS.items():
        wrapped = moderator.moderate(map(wrap, texts))
        changed = sum(one.action != other.action for one, other in zip(plain, wrapped, strict=True))
        print(f"{name:18} {changed} of {len(texts)} actions changed ({changed / len(texts):.2%})")
    for unit in HOSTILE:
        quarter, whole = (seconds(unit * (chars // len(unit))) for chars in (16_250, 65_000))
        print(f"{unit!r:18} {quarter * 1000:.0f} ms for 16,250 characters, {whole * 1000:.0f} ms for 65,000")


def seconds(text: str) -> float:
    start = time.process_time()
    normalise(text)
    return time.process_time() - start


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5000)
