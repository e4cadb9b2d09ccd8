"""Settings that say where models run and where scores are cached."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr


class ModelServerSettings(BaseModel):
    model_repository: Path = Path("triton_repo")
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(1, ge=1)
    triton_url: str | None = None
    redis_url: SecretStr | None = None
