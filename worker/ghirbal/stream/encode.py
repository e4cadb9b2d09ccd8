"""The records that a judged batch gives rise to, cut to what their topics take."""

import zlib
from collections.abc import Iterator, Mapping, Sequence

from ghirbal.broker.records import Record
from ghirbal.schema import Decision, Flag
from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.batch import Batch
from ghirbal.stream.dead_letters import dead_letter


def encode_batch(
    batch: Batch, decisions: Sequence[Decision], settings: StreamSettings, max_bytes: Mapping[str, int]
) -> Iterator[Record]:
    for post, decision in zip(batch.posts, decisions, strict=True):
        key = decision.post_id.encode()
        yield Record(settings.decisions_topic, key, decision.to_json())
        if decision.action != "allow":
            topic, flag = settings.flags_topic, Flag.of(decision, post)
        elif settings.audit_rate and post.text and is_audited(decision, settings.audit_rate):
            topic, flag = settings.audit_topic, Flag.of(decision, post, sampling_rate=settings.audit_rate)
        else:
            continue
        yield Record(topic, key, fit_flag(flag, max_bytes[topic] - len(key)))
    for each in batch.records:
        if each.error:
            topic = settings.dlq_topic
            yield dead_letter(each.record, each.error, topic, max_bytes[topic], topic_id=batch.topic_id)
        elif each.event:
            yield Record(settings.events_topic, each.event.key, each.event.to_json())


def is_audited(decision: Decision, rate: float) -> bool:
    """Drawn from the decision's id, so that a record that is processed twice meets the same fate."""
    return zlib.crc32(decision.decision_id.encode()) < rate * 2**32


def fit_flag(flag: Flag, max_bytes: int) -> bytes:
    # A text that cannot fit is not encoded whole: it may be tens of megabytes.
    if len(flag.text or "") <= max_bytes and len(value := flag.to_json()) <= max_bytes:
        return value
    flag = flag.model_copy(update={"truncated": True, "text": flag.text and flag.text[:max_bytes]})
    if len(flag.model_copy(update={"text": ""}).to_json()) > max_bytes // 2:
        flag.passthrough = {}
    while len(value := flag.to_json()) > max_bytes and flag.text:
        flag.text = flag.text[: len(flag.text) * max_bytes // len(value)]
    return value
