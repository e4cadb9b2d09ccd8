"""The figures on the overview page."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from ghirbal.console.queue import Queue
from ghirbal.console.records import KINDS

CHART_HOURS = 24


class Hour(NamedTuple):
    start: datetime
    review: int
    remove: int
    verdicts: int


class Agreement(NamedTuple):
    language: str
    verdicts: int
    overturned: int


@dataclass(frozen=True)
class Overview:
    waiting: Counter[str]
    removed: int
    keep_seconds: float
    oldest_seconds: float | None
    warning_seconds: float
    expiring: int
    expired: int
    hours: list[Hour]
    agreement: dict[str, list[Agreement]]

    @classmethod
    def of(cls, queue: Queue) -> Self:
        waiting: Counter[str] = Counter()
        backlog = {bucket: size for bucket, size in queue.backlog().items() if not bucket.harm}
        for bucket, size in backlog.items():
            waiting[bucket.kind] += size
        history = queue.history()
        week = sum(history.values(), Counter())
        warning_seconds = min(86_400, queue.keep_seconds / 4)
        return cls(
            waiting=waiting,
            removed=sum(size for bucket, size in backlog.items() if bucket.action == "remove"),
            keep_seconds=queue.keep_seconds,
            oldest_seconds=queue.oldest(),
            warning_seconds=warning_seconds,
            expiring=queue.expiring(warning_seconds),
            expired=week["expired"],
            hours=[_hour(start, counts) for start, counts in history.items()][-CHART_HOURS:],
            agreement={kind: _agreement(week, kind) for kind in KINDS},
        )


def _hour(start: int, counts: Counter[str]) -> Hour:
    verdicts = sum(count for name, count in counts.items() if name.endswith(("|uphold", "|overturn")))
    return Hour(datetime.fromtimestamp(start, UTC), counts["review"], counts["remove"], verdicts)


def _agreement(counts: Counter[str], kind: str) -> list[Agreement]:
    rows = []
    for language in {name.split("|")[1] for name in counts if name.startswith(f"{kind}|")}:
        overturned = counts[f"{kind}|{language}|overturn"]
        if verdicts := overturned + counts[f"{kind}|{language}|uphold"]:
            rows.append(Agreement(language, verdicts, overturned))
    return sorted(rows, key=lambda row: (-row.verdicts, row.language))
