"""The worker's Prometheus metrics. They are updated once a batch, to keep work out of the hot path."""

import collections
import time
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram

from ghirbal.schema import ACTIONS, LANGUAGES, Decision
from ghirbal.stream.batch import Batch

SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
SCORES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
SCORE_SAMPLE = 16
UNSCORED_REASONS = ("no_text", "text_too_long", "unreadable_text", "model_failed")
# A producer sets the timestamp. One in seconds falls in 1970, and would swamp the sum of all delays.
OLDEST_BELIEVABLE_MS = 7 * 86_400_000

DECISIONS = Counter("ghirbal_decisions", "Posts judged and committed.", ["language", "action"])
UNSCORED = Counter("ghirbal_unscored", "Posts decided without a score.", ["reason"])
DEAD_LETTERS = Counter("ghirbal_dead_letters", "Records that were not posts.", ["cause"])
TOMBSTONES = Counter("ghirbal_tombstones", "Records with no value, which are skipped.")
SKIPPED = Counter("ghirbal_skipped_changes", "Change events that brought no new text.", ["reason"])
DELETIONS = Counter("ghirbal_deletions", "Deleted rows that were passed on to the events topic.")
EXPIRED = Counter("ghirbal_expired_posts", "Offsets that retention removed before they were read.")
RECONNECTS = Counter("ghirbal_reconnects", "Times the Kafka clients were replaced after an error.")
LAG = Gauge("ghirbal_lag", "Offsets not yet committed in a partition that this worker holds.", ["partition"])
WAITING = Gauge("ghirbal_waiting", "1 while the worker waits for this.", ["on"])
LOOP_AGE = Gauge("ghirbal_loop_age_seconds", "Time since the loop last went round.")
STAGE_SECONDS = Histogram(
    "ghirbal_stage_seconds", "Time that a batch spends in a stage.", ["stage"], buckets=SECONDS
)
DELAY = Histogram("ghirbal_delay_seconds", "Age of a batch's oldest record at its commit.", buckets=SECONDS)
SCORE = Histogram("ghirbal_score", "A sample of scores, to show drift.", ["language", "task"], buckets=SCORES)

# Prometheus sees no increase in a series that is born above zero.
for _reason in UNSCORED_REASONS:
    UNSCORED.labels(_reason)
for _action in ACTIONS:
    for _language in (*LANGUAGES, "other"):
        DECISIONS.labels(_language, _action)


def count_batch(batch: Batch, decisions: Sequence[Decision]) -> None:
    for (language, action), count in collections.Counter(
        (each.language, each.action) for each in decisions
    ).items():
        DECISIONS.labels(_language_label(language), action).inc(count)
    reasons = [reason for each in decisions if each.scores is None for reason in each.reasons]
    for reason in UNSCORED_REASONS:
        UNSCORED.labels(reason).inc(reasons.count(reason))
    for record in batch.records:
        if record.error:
            DEAD_LETTERS.labels(record.error.cause).inc()
        elif record.event:
            DELETIONS.inc()
        elif record.skipped:
            (TOMBSTONES if record.skipped == "tombstone" else SKIPPED.labels(record.skipped)).inc()
    for each in decisions[::SCORE_SAMPLE]:
        for head, score in each.scores.items() if each.scores else ():
            SCORE.labels(_language_label(each.language), head).observe(score)
    now_ms = 1000 * time.time()
    believable = now_ms - OLDEST_BELIEVABLE_MS
    if times := [each.record.timestamp for each in batch.records if each.record.timestamp > believable]:
        DELAY.observe(max(0, now_ms - min(times)) / 1000)


def _language_label(language: str) -> str:
    return language if language in LANGUAGES else "other"
