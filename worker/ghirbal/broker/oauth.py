"""Tokens for SASL OAUTHBEARER: from a file, or by OAuth's client credentials grant."""

import re
import time
from urllib.parse import quote_plus

from kafka.net.sasl.oauth import AbstractTokenProvider

from ghirbal.broker.errors import BrokerError, RefusedError
from ghirbal.broker.http import request_json
from ghirbal.settings.stream import StreamSettings

# RFC 6750's characters. Any other could end the token's field in the SASL message.
TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)
RENEW_AFTER = 0.75

# One set of clients opens a dozen connections, and token endpoints limit their rate.
_granted: dict[tuple[str, str, str | None], tuple[str, float]] = {}


class Tokens(AbstractTokenProvider):
    """kafka-python asks for a token at each connection, and again before the broker's session ends."""

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        # Asked for later, on the library's own thread, a failure would show only as a timeout.
        self.token()

    def extensions(self) -> dict[str, str]:
        return self._settings.kafka_oauth_extensions

    def token(self) -> str:
        settings = self._settings
        if settings.kafka_oauth_token_url and settings.kafka_username and settings.kafka_password:
            login = f"{quote_plus(settings.kafka_username)}:{quote_plus(settings.kafka_password.get_secret_value())}"
            grant = (settings.kafka_oauth_token_url, login, settings.kafka_oauth_scope)
            if grant not in _granted or time.monotonic() > _granted[grant][1]:
                _granted[grant] = _request_token(*grant)
            return _granted[grant][0]
        assert settings.kafka_oauth_token_file
        try:
            token = settings.kafka_oauth_token_file.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise BrokerError(f"Cannot read kafka_oauth_token_file: {error}") from None
        if not TOKEN.fullmatch(token):
            raise BrokerError("kafka_oauth_token_file must hold one token, in UTF-8, and nothing else.")
        return token


def _request_token(url: str, login: str, scope: str | None) -> tuple[str, float]:
    """The token, and the time at which to renew it."""
    asked_at = time.monotonic()
    try:
        status, answer = request_json(
            url, login, {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        )
    except OSError as error:
        raise BrokerError(f"The token endpoint {url} does not answer: {error}") from None
    if status in (400, 401, 403):
        raise RefusedError(
            f"The token endpoint {url} refuses Ghirbal (status {status}). "
            "Check kafka_username, kafka_password and kafka_oauth_scope."
        )
    token, seconds = str(answer.get("access_token", "")), str(answer.get("expires_in"))
    if not TOKEN.fullmatch(token):
        raise BrokerError(f"The token endpoint {url} gave no token (status {status}).")
    return token, asked_at + RENEW_AFTER * (int(seconds) if seconds.isdecimal() else 60)
