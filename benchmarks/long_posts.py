"""What a post of the greatest length costs, for each kind of text, against as much ordinary text.

python -m benchmarks.long_posts --data data
"""

import random
import string
import time
from pathlib import Path

import typer

from benchmarks import traffic
from ghirbal import Moderator

CHARS = 65_000


def main(data: Path = Path("data")) -> None:
    rng, mixes, moderator = random.Random(0), traffic.mixes(data, 10_000), Moderator()

    def drawn(pieces: list[str] | str, between: str = "") -> str:
        return between.join(rng.choices(pieces, k=CHARS))[:CHARS]

    kinds = {
        "ordinary posts, joined": drawn(mixes["everyday"], " "),
        "abusive posts, joined": drawn(mixes["hostile"], " "),
        "abusive English": drawn(sorted(set(mixes["hostile"]) & set(mixes["english"])), " "),
        "random letters": drawn(string.ascii_lowercase + "    "),
        "punctuation": drawn(string.punctuation),
        "emoji": drawn([chr(code) for code in range(0x1F600, 0x1F650)]),
        "user names and links": drawn(
            [f"@{name} http://{name}-{name}.org" for name in drawn(string.ascii_lowercase + " ").split()], " "
        ),
        "markup": drawn(["<b>you</b>", "[i]are[/i]", "**an**", "> idiot\n", '"quoted"'], " "),
    }
    moderator.moderate(mixes["everyday"][:200])
    seconds = {}
    for kind, text in kinds.items():
        began = time.process_time()
        moderator.moderate([text])
        seconds[kind] = time.process_time() - began
        print(
            f"{kind:<26}{seconds[kind]:6.2f} CPU-s {seconds[kind] / next(iter(seconds.values())):6.1f} times"
        )


if __name__ == "__main__":
    typer.run(main)
