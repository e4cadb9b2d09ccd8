"""Settings of the Kafka worker."""

from typing import Literal

from pydantic import BaseModel, Field


class StreamSettings(BaseModel):
    kafka_brokers: str = "127.0.0.1:9092"
    kafka_group: str = "ghirbal"
    delivery: Literal["at-least-once", "exactly-once"] = "at-least-once"
    posts_topic: str = "posts"
    decisions_topic: str = "decisions"
    flags_topic: str = "flags"
    dlq_topic: str = "posts.dlq"
    reviews_topic: str = "reviews"
    audit_topic: str = "audit"
    audit_rate: float = Field(0.0, ge=0, le=1)
