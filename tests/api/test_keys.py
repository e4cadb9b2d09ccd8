"""Which programs are let in, and what a key does not open."""

import urllib.request

import pytest

from ghirbal import GhirbalError, Settings
from ghirbal.console.access import refuse_exposure

KEY = "forum-key-0123456789abcdef"
KEYS = {"forum": KEY, "bot": "bot-key-0123456789abcdef"}
BEARER = {"Authorization": f"Bearer {KEY}"}
LOGIN = ("night", "a long password")
MODERATORS = dict([LOGIN])
POST = {"text": "good morning"}


def test_with_keys_set_an_endpoint_needs_one_even_at_localhost(start_console):
    server = start_console(api_keys=KEYS)
    for key in KEYS.values():
        headers = {"Authorization": f"bearer {key}", "Host": "moderation.example"}
        assert server.post("/v1/check", json=POST, headers=headers).json()["action"] == "allow"
    for header in (b"", b"Bearer", b"Bearer \xff", f"Bearer {KEY}x", f"Basic {KEY}"):
        for path in ("/v1/check", "/v1/posts", f"/v1/check?key={KEY}"):
            refusal = server.post(path, json=POST, headers={"Authorization": header})
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert "API key" in refusal.json()["detail"] and KEY not in refusal.text
    assert server.get("/healthz").status_code == 200


@pytest.mark.parametrize(("moderators", "status"), [(MODERATORS, 401), ({}, 403)])
def test_a_key_opens_no_page_and_no_card(start_console, moderators, status):
    server = start_console(api_keys=KEYS, console_moderators=moderators)
    for path in ("/", "/overview", "/try", "/queue/words", "/queue/next", "/queue/verdict"):
        for method in ("GET", "POST"):
            assert server.request(method, path, headers=BEARER, params={"key": KEY}).status_code == status
        assert server.get(path, auth=("forum", KEY)).status_code in (status, 429)
    assert server.get("/v1/%2e%2e/try", headers=BEARER).status_code == 404
    assert server.get("/openapi.json", headers=BEARER).status_code == 200


def test_a_moderators_login_still_checks_posts_and_publishes_none(start_console):
    server = start_console(api_keys=KEYS, console_moderators=MODERATORS)
    assert server.post("/v1/posts", json=POST, auth=LOGIN).status_code == 401
    # urllib sends the password only after a Basic challenge.
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    passwords.add_password(None, address := str(server.base_url.join("/v1/check")), *LOGIN)
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPBasicAuthHandler(passwords)
    with urllib.request.build_opener(*handlers).open(address, b'{"text": "hello"}') as answer:
        assert answer.status == 200


def test_a_proxys_own_token_does_not_shut_out_its_moderator(start_console):
    server = start_console(api_keys=KEYS, console_identity_header="X-User")
    headers = {"Authorization": "Bearer from-the-proxy"}
    assert server.post("/v1/check", json=POST, headers=headers).status_code == 401
    assert server.post("/v1/check", json=POST, headers=headers | {"X-User": "night"}).status_code == 200


def test_with_nothing_set_another_host_is_told_to_set_a_key(start_console):
    refusal = start_console().post("/v1/posts", json=POST, headers=BEARER | {"Host": "moderation.example"})
    assert refusal.status_code == 403 and "GHIRBAL_API_KEYS" in refusal.json()["detail"]


def test_keys_alone_let_the_server_listen_beyond_loopback():
    with pytest.raises(GhirbalError, match="GHIRBAL_API_KEYS"):
        refuse_exposure(Settings(console_host="0.0.0.0"))
    refuse_exposure(Settings(console_host="0.0.0.0", api_keys=KEYS))


@pytest.mark.parametrize("key", ["hunter2", "hunter2+0123456789/abcdef=="])
def test_a_weak_or_awkward_key_is_refused_without_being_shown(monkeypatch, key):
    monkeypatch.setenv("GHIRBAL_API_KEYS", f'{{"forum": "{key}"}}')
    with pytest.raises(GhirbalError, match=r"api_keys\.forum.*20 or more") as refusal:
        Settings.load()
    assert "hunter2" not in str(refusal.value)
