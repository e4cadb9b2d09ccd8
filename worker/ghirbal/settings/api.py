"""Settings of the HTTP endpoints for programs."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, SecretStr


def _fit_for_an_address(key: SecretStr) -> SecretStr:
    """Perspective's clients put the key in the address, and many do not escape it."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{20,}", key.get_secret_value()):
        raise ValueError("a key needs 20 or more letters, digits, dots, dashes or underscores")
    return key


class ApiSettings(BaseModel):
    api_keys: dict[str, Annotated[SecretStr, AfterValidator(_fit_for_an_address)]] = Field(
        default_factory=dict
    )
    api_timeout_seconds: float = Field(60, gt=0)
    check_max_bytes: int = Field(1_048_576, gt=0)
    check_max_posts: int = Field(256, gt=0)
