"""The records that a judged batch gives rise to, cut to what their topics take."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from ghirbal.schema import Decision, flag_record
from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.batch import Batch
from ghirbal.stream.dead_letters import Headers, dead_letter, size_of


class Output(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    headers: Headers | None = None

    @property
    def size(self) -> int:
        return size_of(self.key, self.value, self.headers or [])


def outputs_of(
    batch: Batch, decisions: Sequence[Decision], settings: StreamSettings, room: Mapping[str, int]
) -> Iterator[Output]:
    """`room` gives each topic's largest record, in bytes."""
    for post, decision in zip(batch.posts, decisions, strict=True):
        key = decision.post_id.encode()
        yield Output(settings.decisions_topic, key, decision.to_json())
        if decision.action != "allow":
            topic, flag = settings.flags_topic, flag_record(decision, post)
        elif settings.audit_rate and post.text and is_audited(decision, settings.audit_rate):
            topic, flag = settings.audit_topic, flag_record(decision, post)
            flag["sampling_rate"] = settings.audit_rate
        else:
            continue
        yield Output(topic, key, fit_flag(flag, room[topic] - len(key)))
    for record, _, error, _ in batch.entries:
        if error:
            yield Output(settings.dlq_topic, *dead_letter(record, error, room[settings.dlq_topic]))


def is_audited(decision: Decision, rate: float) -> bool:
    """Drawn from the decision's id, so that a record that is processed twice meets the same fate."""
    return zlib.crc32(decision.decision_id.encode()) < rate * 2**32


def fit_flag(flag: dict[str, Any], room: int) -> bytes:
    value = orjson.dumps(flag)
    if len(value) <= room:
        return value
    flag = flag | {"truncated": True, "text": flag["text"] and flag["text"][:room]}
    if len(orjson.dumps(flag | {"text": ""})) > room // 2:
        flag["passthrough"] = {}
    while len(value := orjson.dumps(flag)) > room and flag["text"]:
        flag["text"] = flag["text"][: len(flag["text"]) * room // len(value)]
    return value
