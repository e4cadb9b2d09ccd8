"""`/v1/check`, and who is let in."""

import http.client
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ghirbal import GhirbalError, Settings
from ghirbal.console.access import refuse_exposure
from ghirbal.errors import ModelUnavailableError
from tests.console.samples import WordListScorer

POST = {"text": "good morning"}
MODERATORS = {"مشرف": "a long password"}


def test_a_post_gets_a_decision_and_a_batch_gets_them_in_order(start_console):
    console = start_console()
    one = console.post("/v1/check", json={"id": 7, "text": "you idiot"}).json()
    assert (one["post_id"], one["action"], "text" in one) == ("7", "review", False)
    body = b'[{"text": "idiot \\ud83d \xff"}, {"id": 123456789012345678901234, "text": "hi"}, {"text": null}]'
    batch = console.post("/v1/check", content=body).json()
    assert [(it["post_id"], it["action"]) for it in batch] == [
        ("1", "review"),
        ("123456789012345678901234", "allow"),
        ("3", "allow"),
    ]
    assert console.post("/v1/check", json=[]).json() == []


def test_a_bad_body_gets_a_reason_without_its_text(start_console):
    console = start_console(check_max_posts=3)
    for body, status, reason in [
        (b"", 422, "not JSON"),
        (b'{"text": "secret', 422, "not JSON"),
        (b'{"body": "secret"}', 422, "no field 'text'"),
        (b'[{"text": "fine"}, "secret"]', 422, "Item 2"),
        (b"[" * 100_000, 422, "deep"),
        (b"[{}, {}, {}, {}]", 413, "may have 3 posts"),
    ]:
        response = console.post("/v1/check", content=body)
        assert response.status_code == status
        assert reason in response.json()["detail"] and "secret" not in response.text


@pytest.mark.parametrize("path", ["/v1/check", "/try"])
@pytest.mark.parametrize(
    ("header", "start"),
    [
        ({"Content-Length": "5000"}, b""),
        ({"Transfer-Encoding": "chunked"}, b"800\r\n" + b"x" * 0x800 + b"\r\n"),
    ],
    ids=["declared", "chunked"],
)
def test_an_oversized_body_is_refused_before_it_has_all_been_sent(start_console, path, header, start):
    port = start_console(check_max_bytes=1000).base_url.port
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", path, start, header | {"Content-Type": "application/x-www-form-urlencoded"})
    assert connection.getresponse().status == 413
    connection.close()


def test_pages_answer_while_the_model_is_busy(start_console):
    entered, finish = threading.Event(), threading.Event()

    class Slow(WordListScorer):
        def score(self, texts, languages):
            entered.set()
            finish.wait(120)
            return super().score(texts, languages)

    console = start_console(scorer=Slow())
    with ThreadPoolExecutor() as pool:
        check = pool.submit(console.post, "/v1/check", json=POST)
        assert entered.wait(60)
        assert console.get("/docs").status_code == 200 and not check.done()
        finish.set()
    assert check.result().status_code == 200


def test_a_model_that_is_down_gives_503_and_no_guess(start_console):
    class Down(WordListScorer):
        def score(self, texts, languages):
            raise ModelUnavailableError("Triton is down")

    console = start_console(scorer=Down())
    answers = [console.post("/v1/check", json=POST), console.post("/try", data=POST), console.get("/healthz")]
    assert [answer.status_code for answer in answers] == [503] * 3


def test_the_openapi_document_follows_the_settings(start_console):
    console = start_console(text_field="body")
    operation = console.get("/openapi.json").json()["paths"]["/v1/check"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert console.post("/v1/check", json=example).json()["action"] == "allow"
    assert "decision_id" in console.get("/docs").text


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
    for path in ("/", "/try", "/docs", "/openapi.json", "/static/console.js", "/queue/words"):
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
