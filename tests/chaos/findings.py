"""Compares the output topics with the posts topic, record by record."""

from collections import Counter
from dataclasses import dataclass

from tests.stream.peers import read, read_json


@dataclass
class Findings:
    exactly_once: bool
    faults: int
    crashes: int
    records: int
    flagged: int
    dead: int
    lost: int
    lost_flags: int
    unexpected: int
    repeats: int
    unstable_ids: int

    @property
    def sound(self):
        wrong = self.lost or self.lost_flags or self.unexpected or self.unstable_ids or self.crashes
        return not wrong and not (self.exactly_once and self.repeats)


def examine(settings, deleted_posts, **facts):
    """Records are told apart by their keys, since offsets come again in a recreated topic."""

    def post_id(decision):
        return decision["post_id"]

    records = {
        it.key().decode(): it.value() for it in [*deleted_posts, *read(settings, settings.posts_topic)]
    }
    junk = {where for where, value in records.items() if not value.startswith(b"{")}
    decisions = read_json(settings, settings.decisions_topic)
    flagged = {post_id(it) for it in decisions if it["action"] != "allow"}

    judged = Counter(map(post_id, decisions))
    flags = Counter(map(post_id, read_json(settings, settings.flags_topic)))
    dead = Counter(it.key().decode() for it in read(settings, settings.dlq_topic))
    return Findings(
        exactly_once=settings.delivery == "exactly-once",
        records=len(records),
        flagged=len(flagged),
        dead=len(dead),
        lost=len(records.keys() - junk - judged.keys()) + len(junk - dead.keys()),
        lost_flags=len(flagged - flags.keys()),
        # A broken model server must make the workers wait, not send posts to review.
        unexpected=len(dead.keys() - junk) + sum(it["scores"] is None for it in decisions),
        repeats=sum(found.total() - len(found) for found in (judged, flags, dead)),
        unstable_ids=len({(post_id(it), it["decision_id"]) for it in decisions}) - len(judged),
        **facts,
    )
