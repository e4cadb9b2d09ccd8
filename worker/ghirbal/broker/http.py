"""Asks the two HTTP services that a Kafka cluster may come with: a schema registry and a token endpoint."""

import ssl
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import orjson

TIMEOUT_SECONDS = 10
MAX_ANSWER_BYTES = 4 * 2**20


def request_json(
    url: str, login: str | None, form: dict[str, str] | None = None, ca_file: Path | None = None
) -> tuple[int, dict[str, Any]]:
    """The status, and the answer if it is a JSON object. `login` is USER:PASSWORD. Raises OSError."""
    request = Request(url, urlencode(form).encode() if form else None)
    if login:
        # A redirect must not take the password to another host.
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    context = ssl.create_default_context(cafile=ca_file) if request.type == "https" else None
    try:
        try:
            response = urlopen(request, timeout=TIMEOUT_SECONDS, context=context)
        except HTTPError as refusal:
            response = refusal
        with response:
            answer = orjson.loads(response.read(MAX_ANSWER_BYTES))
    except HTTPException as error:
        raise OSError(type(error).__name__) from None
    except orjson.JSONDecodeError:
        answer = None
    return response.status, answer if isinstance(answer, dict) else {}
