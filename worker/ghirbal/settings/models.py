"""Settings that say where models run and where scores are cached."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, FilePath, SecretStr, field_validator


class ModelServerSettings(BaseModel):
    model_repository: Path = Path("triton_repo")
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(1, ge=1)
    triton_url: str | None = None
    triton_timeout_seconds: float = Field(30, gt=0)
    triton_tls: bool = False
    triton_ca_file: FilePath | None = None
    triton_cert_file: FilePath | None = None
    triton_key_file: FilePath | None = None
    redis_url: SecretStr | None = None
    cache_seconds: int = Field(3600, gt=0)
    cache_timeout_seconds: float = Field(0.5, gt=0)

    @field_validator("triton_url")
    @classmethod
    def _host_and_port(cls, url: str | None) -> str | None:
        url = url and url.removeprefix("grpc://")
        if url and ("/" in url or "@" in url or not url.rpartition(":")[2].isdigit()):
            raise ValueError("give Triton's gRPC address as HOST:PORT, such as 127.0.0.1:8001")
        return url
