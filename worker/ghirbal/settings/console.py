"""Settings of the console and its review queue."""

from ipaddress import ip_network
from typing import Annotated

from pydantic import BaseModel, Field, IPvAnyNetwork, SecretStr


class ConsoleSettings(BaseModel):
    console_host: str = "127.0.0.1"
    console_port: int = Field(8080, ge=1, le=65_535)
    console_moderators: dict[str, Annotated[SecretStr, Field(min_length=12)]] = Field(default_factory=dict)
    console_identity_header: str | None = None
    console_trusted_proxies: list[IPvAnyNetwork] = Field(default=[ip_network("127.0.0.1"), ip_network("::1")])
    console_published_on_loopback: bool = False
    # The host is written out, so that no post can choose where its link leads.
    console_post_url: str | None = Field(None, pattern=r"^https?://[^/?#{}]+[/?#](?:[^{}]|\{[\w.-]+\})*$")

    queue_redis_url: SecretStr | None = None
    queue_keep_days: float = Field(7, gt=0, le=365)
    queue_claim_seconds: int = Field(300, ge=1)
