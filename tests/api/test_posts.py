"""`/v1/posts`, on a real Kafka."""

from concurrent.futures import ThreadPoolExecutor

import orjson

from ghirbal.devstack import free_port
from ghirbal.pipeline.parse import parse_post
from ghirbal.schema import Post
from tests.console.samples import read


def on_the_topic(settings):
    records = read(settings, settings.posts_topic)
    return {key.decode(): parse_post(orjson.dumps(value), settings) for key, value in records}


def test_posts_are_on_the_topic_as_the_worker_reads_them_once_the_answer_comes(
    start_console, stream_settings
):
    settings = stream_settings.model_copy(update={"text_field": "c.body", "passthrough_fields": ["url"]})
    server = start_console(settings)
    one = server.post("/v1/posts", json={"id": 7, "c": {"body": "يا غبي"}, "author_id": 3, "url": "/a"})
    assert (one.status_code, one.json()) == (202, {"post_ids": ["7"]})
    body = b'[{"c": {"body": "half \\ud83d"}}, {"id": 123456789012345678901234, "c": {"body": null}}]'
    given, long = server.post("/v1/posts", content=body).json()["post_ids"]
    assert on_the_topic(settings) == {
        "7": Post("يا غبي", "7", "3", passthrough={"url": "/a"}),
        given: Post("half \ufffd", given),
        "123456789012345678901234": Post(None, long),
    }


def test_a_refused_request_publishes_nothing_and_spoils_no_other(start_console, stream_settings):
    server = start_console(stream_settings, check_max_posts=2, check_max_bytes=2**22)
    huge = {"text": "".join(f"{number**7 % 10**9:x}" for number in range(400_000))}
    for body, status, reason in [
        ([{"text": "fine"}, {"body": "no text"}], 422, "Item 2"),
        ([{"text": "fine"}] * 3, 413, "2 posts"),
        (huge, 413, "max.message.bytes"),
    ]:
        refusal = server.post("/v1/posts", json=body)
        assert refusal.status_code == status and reason in refusal.json()["detail"]
    assert server.post("/v1/posts", json=[]).json() == {"post_ids": []}
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: server.post("/v1/posts", json={"text": "hello"}), range(40)))
    assert sorted(on_the_topic(stream_settings)) == sorted(each.json()["post_ids"][0] for each in answers)


def test_without_kafka_the_answer_is_503_and_checks_go_on(start_console):
    server = start_console(kafka_brokers=f"127.0.0.1:{free_port()}", kafka_timeout_seconds=2)
    refusal = server.post("/v1/posts", json={"text": "hello"})
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    assert "Send them again" in refusal.json()["detail"]
    assert server.post("/v1/check", json={"text": "hello"}).status_code == 200
