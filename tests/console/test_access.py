"""Who is let in to the console."""

import time

import pytest
from pydantic import SecretStr

from ghirbal import GhirbalError, Settings
from ghirbal.console.access import refuse_exposure
from ghirbal.console.sign_in import COOKIE, Passwords

POST = {"text": "good morning"}
MODERATORS = {"مشرف": "a long password"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "console.example"])
def test_listening_beyond_loopback_needs_sign_in(host):
    with pytest.raises(GhirbalError, match="GHIRBAL_CONSOLE_MODERATORS"):
        refuse_exposure(Settings(console_host=host))
    refuse_exposure(Settings(console_host=host, console_moderators=MODERATORS))
    refuse_exposure(Settings(console_host=host, console_identity_header="X-User"))


def test_a_short_password_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("GHIRBAL_CONSOLE_MODERATORS", '{"night": "hunter2"}')
    with pytest.raises(GhirbalError, match=r"console_moderators\.night") as refusal:
        Settings.load()
    assert "hunter2" not in str(refusal.value)


def test_without_sign_in_only_requests_for_localhost_are_answered(start_console):
    console = start_console(console_published_on_loopback=True)
    hosts = {"localhost:9": 200, "[::1]:9": 200, "rebound.example": 403, "localhost.example:9": 403}
    assert {host: console.get("/try", headers={"Host": host}).status_code for host in hosts} == hosts
    assert console.get("/healthz", headers={"Host": "console:8080"}).status_code == 200


def test_other_sites_cannot_post(start_console):
    console = start_console()
    for headers, status in [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": str(console.base_url)}, 200),
    ]:
        response = console.post("/v1/check", json=POST, headers=headers)
        assert response.status_code == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_with_moderators_everything_but_health_needs_a_password(start_console):
    console = start_console(console_moderators=MODERATORS)
    for path in ("/", "/try", "/docs", "/openapi.json", "/queue/words"):
        assert console.get(path).status_code == 401
    assert console.post("/v1/check", json=POST, auth=("مشرف", "a wrong password")).status_code == 401
    assert console.get("/try", headers={"Authorization": b"Basic \xff="}).status_code == 401
    assert "مشرف" in console.get("/try", auth=("مشرف", "a long password")).text
    assert console.get("/healthz").status_code == 200


def test_the_identity_header_counts_only_from_a_trusted_proxy(start_console):
    trusting = start_console(console_identity_header="X-User")
    assert "night-shift" in trusting.get("/try", headers={"X-User": "night-shift"}).text
    assert trusting.get("/try").status_code == 403
    assert trusting.get("/try", headers=[("X-User", "forged"), ("X-User", "real")]).status_code == 403
    wary = start_console(console_identity_header="X-User", console_trusted_proxies=["192.0.2.0/24"])
    assert wary.get("/try", headers={"X-User": "forged", "X-Forwarded-For": "192.0.2.1"}).status_code == 403


def test_wrong_guesses_are_slowed_at_the_form_and_by_basic(start_console):
    console = start_console(console_moderators=MODERATORS | {"other": "another long password"})
    guess = {"name": "مشرف", "password": "a guess"}
    statuses = [console.post("/sign-in", data=guess).status_code for _ in range(20)]
    assert statuses[:5] == [401] * 5 and statuses.count(429) >= 10
    refusals = [console.post("/v1/check", json=POST, auth=("مشرف", "a guess")) for _ in range(3)]
    assert any(each.status_code == 429 and each.headers["Retry-After"] for each in refusals)
    assert console.get("/try", auth=("other", "another long password")).status_code == 200


def test_a_session_holds_on_another_console_until_the_password_changes(start_console):
    signed_in = start_console(console_moderators=MODERATORS).post(
        "/sign-in", data={"name": "مشرف", "password": "a long password"}
    )
    cookie = signed_in.headers["Set-Cookie"].partition(";")[0]
    same, changed = (
        start_console(console_moderators=it) for it in (MODERATORS, {"مشرف": "a newer password"})
    )
    tries = [(same, cookie), (changed, cookie), (same, cookie.replace("=", "=9", 1))]
    assert [it.get("/try", headers={"Cookie": sent}).status_code for it, sent in tries] == [200, 401, 401]


def test_signing_out_ends_a_copied_cookie_on_every_console_of_a_queue(start_console, settings):
    def sign_in(console):
        answer = console.post("/sign-in", data={"name": "مشرف", "password": "a long password"})
        return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}

    alone = start_console(console_moderators=MODERATORS)
    one, other = (start_console(settings, console_moderators=MODERATORS) for _ in range(2))
    for used, asked in [(alone, alone), (one, other)]:
        copied, elsewhere = sign_in(used), sign_in(used)
        assert asked.get("/try", headers=copied).status_code == 200
        used.post("/sign-out", headers=copied)
        assert [asked.get("/try", headers=it).status_code for it in (copied, elsewhere)] == [401, 200]


def test_guessing_by_cookie_is_slowed_and_signs_nobody_out(start_console):
    console, ends = start_console(console_moderators=MODERATORS), int(time.time()) + 60

    def status(password, ends):
        session = Passwords({"مشرف": SecretStr(password)}).session("مشرف", ends)
        return console.get("/try", headers={"Cookie": f"{COOKIE}={session}"}).status_code

    assert status("a long password", ends) == 200
    # On a slow machine a wait may be over before the right guess, so there are three rounds.
    rounds = [
        [status("a guess", ends) for _ in range(6)] + [status("a long password", ends + later)]
        for later in (1, 2, 3)
    ]
    assert [401] * 7 in rounds
    assert status("a long password", ends) == 200


def test_the_variable_replaces_the_files_moderators(monkeypatch, tmp_path):
    (config := tmp_path / "settings.toml").write_text('[console_moderators]\nleft = "a long password"')
    monkeypatch.setenv("GHIRBAL_CONSOLE_MODERATORS", '{"stayed": "a long password"}')
    assert list(Settings.load(config).console_moderators) == ["stayed"]
