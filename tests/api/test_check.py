"""`/v1/check`, the limits on a body, and the reference."""

import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ghirbal.errors import ModelUnavailableError
from tests.console.samples import WordListScorer

POST = {"text": "good morning"}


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


@pytest.mark.parametrize("path", ["/v1/check", "/v1/posts", "/try"])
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
    response = connection.getresponse()
    assert response.status == 413
    assert path == "/try" or json.load(response) == {"detail": "A body may have 1,000 bytes."}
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


def test_the_reference_gives_fields_a_sample_answer_and_every_refusal(start_console):
    console = start_console()
    document, page = console.get("/openapi.json").json(), console.get("/docs").text
    operation = document["paths"]["/v1/check"]["post"]
    assert list(operation["responses"]) == ["200", "401", "403", "413", "422", "503"]
    assert operation["security"][0].keys() <= document["components"]["securitySchemes"].keys()
    sample = operation["responses"]["200"]["content"]["application/json"]["example"]
    fields = document["components"]["schemas"]["Decision"]["properties"]
    assert sample.keys() == fields.keys() == console.post("/v1/check", json=POST).json().keys()
    assert all(field["description"] in page for field in (fields["action"], fields["post_id"]))
    for shown in ("author_id", "The text to judge.", sample["decision_id"], "<th>401</th>"):
        assert shown in page
