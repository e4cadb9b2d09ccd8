"""Settings of the Kafka worker."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, FilePath, SecretStr, model_validator


def _service_url(url: str) -> str:
    """It is shown in errors, so it must hold no secret."""
    parts = urlsplit(url)
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or "@" in parts.netloc
        or "," in parts.netloc
    ):
        raise ValueError("give one http or https address, with no user name or password in it")
    return url


ServiceUrl = Annotated[str, AfterValidator(_service_url)]


class StreamSettings(BaseModel):
    kafka_brokers: str = "127.0.0.1:9092"
    kafka_group: str = Field("ghirbal", min_length=1)
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_key_password: SecretStr | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_oauth_token_url: ServiceUrl | None = None
    kafka_oauth_scope: str | None = None
    kafka_oauth_token_file: Path | None = None
    # The characters that RFC 7628 allows.
    kafka_oauth_extensions: dict[
        Annotated[str, Field(pattern="^[A-Za-z]+$")], Annotated[str, Field(pattern="^[ -~]+$")]
    ] = {}
    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    kafka_timeout_seconds: float = Field(30, ge=2, le=240)
    kafka_session_seconds: float = Field(45, ge=1)
    kafka_poll_interval_seconds: float = Field(300, ge=1)
    kafka_metadata_seconds: float = Field(60, gt=0)

    posts_topic: str = "posts"
    decisions_topic: str = "decisions"
    flags_topic: str = "flags"
    dlq_topic: str = "posts.dlq"
    reviews_topic: str = "reviews"
    audit_topic: str = "audit"
    events_topic: str = "events"
    audit_rate: float = Field(0.0, ge=0, le=1)

    posts_envelope: Literal["debezium"] | None = None
    schema_registry_url: ServiceUrl | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_ca_file: FilePath | None = None

    delivery: Literal["at-least-once", "exactly-once"] = "at-least-once"
    start_time: AwareDatetime | None = None
    batch_posts: int = Field(1000, ge=1)
    batch_chars: int = Field(200_000, ge=1)
    dead_letter_stop_seconds: float = Field(60, ge=0)
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65535)

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        """A credential that the protocol ignored would leave the user believing in a protection."""
        protocol = self.kafka_security_protocol
        token_sources = bool(self.kafka_oauth_token_url) + bool(self.kafka_oauth_token_file)
        if token_sources != ("SASL" in protocol and self.kafka_sasl_mechanism == "OAUTHBEARER"):
            raise ValueError(
                "OAUTHBEARER takes a SASL kafka_security_protocol, that kafka_sasl_mechanism, "
                "and one of kafka_oauth_token_url and kafka_oauth_token_file"
            )
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("schema_registry_username and schema_registry_password go together")
        if (
            "SASL" in protocol
            and not self.kafka_oauth_token_file
            and not (self.kafka_username and self.kafka_password)
        ):
            raise ValueError(f"{protocol} needs kafka_username and kafka_password")
        if "SASL" not in protocol and (self.kafka_username or self.kafka_password):
            raise ValueError("kafka_username and kafka_password need a SASL kafka_security_protocol")
        if "SSL" not in protocol and (self.kafka_ca_file or self.kafka_cert_file or self.kafka_key_file):
            raise ValueError("Kafka's certificate files need kafka_security_protocol SSL or SASL_SSL")
        return self

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        """The worker would otherwise moderate its own output for ever."""
        names = [name for name in StreamSettings.model_fields if name.endswith("_topic")]
        # Release 0.1.0 had no events topic, so another of its topics may have that name.
        taken = sum(getattr(self, name) == self.events_topic for name in names) > 1
        if taken and "events_topic" not in self.model_fields_set:
            self.events_topic = "ghirbal.events"
        if len({getattr(self, name) for name in names}) < len(names):
            raise ValueError(f"{', '.join(names)} must all differ")
        return self
