"""Measures the baseline and Ghirbal in one run, on the same distinct posts, with the cache off.

python -m benchmarks.speed --data data
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import interfaces, traffic
from benchmarks.baseline import Baseline
from benchmarks.detoxify import Detoxify
from ghirbal import Moderator, Settings
from ghirbal.devstack.stack import Stack
from ghirbal.models.cache import TRIAL_TEXTS
from ghirbal.settings import Routes
from tests.stream import peers

BASELINE_FOLDER = Path("~/.cache/ghirbal/baseline").expanduser()
_BASELINE_POSTS = 1000
_DETOXIFY_POSTS = 300
_ENGLISH_POSTS = 2500

Row = tuple[str, str, int, dict[str, float]]


def main(
    data: Path = Path("data"),
    large: Annotated[int, typer.Option(help="Posts in the large runs.")] = 100_000,
    xlmr: Annotated[
        Path | None, typer.Option(help="An XLM-R base model folder, to time the CPU scorer.")
    ] = None,
    soak: Annotated[int, typer.Option(help="Also stream this many posts, to see whether memory grows.")] = 0,
) -> None:
    mixes = traffic.mixes(data, max(large, soak))
    baseline = Baseline(BASELINE_FOLDER)
    baseline.tune(mixes["everyday"][:200])
    rates = {}
    for mix, texts in mixes.items():
        rates[mix] = baseline.rate(texts[:_BASELINE_POSTS])
        _show(
            (
                f"baseline, batches of {baseline.batch_size}",
                mix,
                _BASELINE_POSTS,
                {"posts/CPU-s": rates[mix]},
            ),
            rates,
        )
    del baseline
    _show(
        (
            "toxic-bert, as Detoxify",
            "english",
            _DETOXIFY_POSTS,
            {"posts/CPU-s": Detoxify().rate(mixes["english"][:_DETOXIFY_POSTS])},
        ),
        rates,
    )
    with tempfile.TemporaryDirectory() as folder:
        for row in _in_process(mixes, large, xlmr, Path(folder)):
            _show(row, rates)
        with Stack(Path(folder)) as stack:
            stack.start()
            for row in _with_servers(stack, mixes, large, soak):
                _show(row, rates)


def _sizes(mixes: dict[str, list[str]], large: int) -> list[tuple[str, list[str]]]:
    small = min(10_000, large)
    return [
        (mix, mixes[mix][:size])
        for mix, size in dict.fromkeys([("everyday", small), ("everyday", large), ("hostile", small)])
    ]


def _in_process(mixes: dict[str, list[str]], large: int, xlmr: Path | None, folder: Path) -> Iterator[Row]:
    moderator, everyday = Moderator(Settings()), mixes["everyday"]
    yield (
        "Python",
        "everyday",
        1,
        interfaces.one_at_a_time(lambda text: moderator.moderate([text]), everyday[:1000]),
    )
    yield "ghirbal check", "everyday", 1, interfaces.command("check", everyday[0])
    for mix, texts in _sizes(mixes, large):
        yield "Python", mix, len(texts), interfaces.python(moderator, texts, [])
        yield "ghirbal score", mix, len(texts), interfaces.score_file(texts, folder)
    yield (
        "Python",
        "english",
        _ENGLISH_POSTS,
        interfaces.python(moderator, mixes["english"][:_ENGLISH_POSTS], []),
    )
    yield (
        "ghirbal score, two cores",
        "everyday",
        large,
        interfaces.score_file(everyday[:large], folder, jobs=2),
    )
    with interfaces.http(Settings()) as http:
        yield "HTTP /v1/check", "everyday", 1, http.singly("/v1/check", everyday[:1000])
        yield "HTTP Perspective", "everyday", 1, http.singly(http.PERSPECTIVE, everyday[:1000])
        texts = everyday[:20_000]
        yield "HTTP /v1/check, 100 a time", "everyday", len(texts), http.in_hundreds("/v1/check", texts)
        yield "HTTP /v1/check, beside 4 MB", "everyday", 1, http.beside_large_requests(everyday[:100])
    if xlmr:
        moderator = Moderator(Settings(routes=Routes.all_to(str(xlmr)), device="cpu"))
        for mix, texts in mixes.items():
            yield (
                "Python, XLM-R",
                mix,
                _BASELINE_POSTS,
                interfaces.python(moderator, texts[:_BASELINE_POSTS], []),
            )


def _with_servers(stack: Stack, mixes: dict[str, list[str]], large: int, soak: int) -> Iterator[Row]:
    settings, everyday = stack.settings.model_copy(update={"redis_url": None}), mixes["everyday"]
    triton = [stack.triton.process.pid]
    moderator = Moderator(settings)
    yield (
        "Triton",
        "everyday",
        1,
        interfaces.one_at_a_time(lambda text: moderator.moderate([text]), everyday[:1000]),
    )
    yield "Triton", "everyday", 10_000, interfaces.python(moderator, everyday[:10_000], triton)
    # Too few posts for the cache to finish a trial, after which an empty one would be skipped.
    texts = everyday[: TRIAL_TEXTS * 4 // 5]
    yield "Triton", "everyday", len(texts), interfaces.python(moderator, texts, triton)
    for state in ("empty", "full"):
        figures = interfaces.python(Moderator(stack.settings), texts, [*triton, stack.redis.process.pid])
        yield f"Triton, cache {state}", "everyday", len(texts), figures

    with interfaces.running("run", env=peers.environment(settings)) as worker:
        stream, capacity = interfaces.Stream(settings, worker.pid, triton), 0.0
        for mix, texts in _sizes(mixes, large):
            yield "Kafka and Triton", mix, len(texts), (figures := stream.drain(texts))
            capacity = len(texts) / figures["seconds"] if mix == "everyday" else capacity
        yield _at_half_load("Kafka and Triton", stream, everyday, capacity)

    with interfaces.running(
        "run", env=peers.environment(settings.model_copy(update={"triton_url": None}))
    ) as worker:
        stream = interfaces.Stream(settings, worker.pid, [])
        texts = everyday[:10_000]
        yield "Kafka, in-process", "everyday", len(texts), (figures := stream.drain(texts))
        yield _at_half_load("Kafka, in-process", stream, everyday, len(texts) / figures["seconds"])
        # In steps, since the worker must not be held for longer than its session lasts.
        for start in range(0, soak, 250_000):
            yield (
                "Kafka, in-process",
                "everyday",
                min(soak, start + 250_000),
                stream.drain(everyday[start : min(soak, start + 250_000)]),
            )

    # Last, so that no worker meets these posts. Publishing scores nothing, so it has no ratio to the baseline.
    with interfaces.http(settings.model_copy(update={"queue_redis_url": None})) as http:
        yield "HTTP /v1/posts", "everyday", 1, http.singly("/v1/posts", everyday[:1000])
        texts = everyday[:20_000]
        rate = http.in_hundreds("/v1/posts", texts)["posts/CPU-s"]
        yield "HTTP /v1/posts, 100 a time", "everyday", len(texts), {"published/CPU-s": rate}


def _at_half_load(interface: str, stream: interfaces.Stream, everyday: list[str], capacity: float) -> Row:
    """For twenty seconds. `capacity` is the posts a second at which a backlog was drained."""
    time.sleep(1)
    texts = everyday[: int(capacity * 10)]
    return f"{interface}, half load", "everyday", len(texts), stream.at_rate(texts, capacity / 2)


def _show(row: Row, baselines: dict[str, float]) -> None:
    interface, mix, posts, figures = row
    if "posts/CPU-s" in figures:
        figures = figures | {"x baseline": figures["posts/CPU-s"] / baselines[mix]}
    shown = ", ".join(f"{value:,.{0 if value >= 100 else 2}f} {unit}" for unit, value in figures.items())
    print(f"{interface:<29}{mix:<9}{posts:>10,}  {shown}", flush=True)


if __name__ == "__main__":
    typer.run(main)
