"""Perspective's protocol, as its clients speak it."""

import json
import logging

import httplib2
import numpy as np
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import Moderator, Settings
from ghirbal.api.perspective.attributes import ATTRIBUTES
from ghirbal.api.perspective.sentences import sentences
from ghirbal.errors import ModelUnavailableError, ScoringError
from ghirbal.models.format.manifest import CORE_HEADS, Head, Manifest
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES
from ghirbal.settings import Routes
from tests.console.samples import eventually

KEY = "forum-key-0123456789abcdef"
KEYS = {"forum": KEY}
ANALYZE = "/v1alpha1/comments:analyze"
WORDS = {
    "idiot": "insult",
    "غبي": "insult",
    "damn": "profanity",
    "kill": "threat",
    "nude": "sexual",
    "vermin": "hate",
}
SPANISH = "Buenos días a todos, espero que tengan una semana maravillosa con sus familias y sus amigos."


class HeadScorer:
    """A word gives its head 0.9."""

    def __init__(self, heads=("threat", "sexual", "insult", "profanity"), tasks=()):
        self.manifest = Manifest(
            name="heads",
            fingerprint=f"{len(heads)}{len(tasks)}" * 8,
            encoder="none",
            tasks=tasks,
            heads=(*CORE_HEADS, *(Head(name=name) for name in heads)),
            languages=LANGUAGES,
            max_tokens=512,
        )

    def score(self, texts, languages):
        if any("outage" in text for text in texts):
            raise ModelUnavailableError("Triton is down")
        if any("poison" in text for text in texts):
            raise ScoringError("failed")
        columns = self.manifest.columns
        rows = np.full((len(texts), self.manifest.width), 0.01, np.float32)
        rows[:, columns["category"].start] = 0.9
        for row, text in zip(rows, texts, strict=True):
            for head in (head for word, head in WORDS.items() if word in text and head in columns):
                row[columns[head]] = 0.9
        return Answer(rows, self.manifest)


@pytest.fixture
def server(start_console):
    return start_console(scorer=HeadScorer(), api_keys=KEYS)


def request(text, attributes=("TOXICITY",), **more):
    return {"comment": {"text": text}, "requestedAttributes": {name: {} for name in attributes}} | more


def analyze(server, *arguments, **more):
    return server.post(ANALYZE, params={"key": KEY}, content=json.dumps(request(*arguments, **more))).json()


def summaries(answer):
    return {name: each["summaryScore"]["value"] for name, each in answer["attributeScores"].items()}


def googles_client(server, key=KEY):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=str(server.base_url.join("/$discovery/rest?version=v1alpha1")),
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )


def test_googles_python_client_gets_right_scores_from_the_bundled_model(start_console):
    server = start_console(moderator=Moderator(Settings()), api_keys=KEYS)
    with googles_client(server) as client:
        for language, friendly, abusive in [
            ("ar", "صباح الخير يا أصدقائي، أتمنى لكم يوما سعيدا", "اسكت يا غبي يا وسخ يا حيوان"),
            ("ar-Latn", "3aslema ya 5ouya, nharek zin inchallah", "ya ta7an ya miboun barra nayek"),
            ("en", "Good morning, have a lovely day", "shut up you stupid fucking idiot"),
        ]:
            low, high = (client.comments().analyze(body=request(it)).execute() for it in (friendly, abusive))
            assert summaries(low)["TOXICITY"] < 0.3 and summaries(high)["TOXICITY"] > 0.7, language
            assert low["detectedLanguages"] == low["languages"] == [language]


def test_googles_python_client_understands_the_errors(server):
    with googles_client(server) as client, googles_client(server, "wrong") as stranger:
        for call, status, reason in [
            (client.comments().analyze(body=request("")), 400, "Comment must be non-empty."),
            (client.comments().suggestscore(body={}), 501, "keeps no suggested scores"),
            (stranger.comments().analyze(body=request("hello")), 400, "API key not valid"),
        ]:
            with pytest.raises(HttpError) as refusal:
                call.execute()
            assert refusal.value.status_code == status and reason in refusal.value.reason


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        pytest.param(
            {"Content-Type": "application/json"},
            '{"comment":{"text":"يا غبي"},"doNotStore":true,"requestedAttributes":{"TOXICITY":{}},"languages":["en"]}',
            id="Coral, which says English on an Arabic site",
        ),
        pytest.param(
            {"Content-Type": "application/json", "Accept-Encoding": "gzip", "x-goog-api-client": "gdcl/8"},
            '{"comment":{"text":"you idiot"},"requestedAttributes":{"TOXICITY":{}}}',
            id="googleapis for Node",
        ),
        pytest.param(
            {"Content-Type": "application/json", "Accept": "*/*"},
            '{"comment":{"text":"you idiot"},"doNotStore":true,"sessionId":"https://forum.example_7",'
            '"requestedAttributes":{"TOXICITY":{"scoreType":"PROBABILITY"}}}',
            id="Discourse",
        ),
        pytest.param(
            {"Content-Type": "application/json"},
            '{comment: {text: "يا غبي"},\n languages: ["ar"],\n requestedAttributes: {TOXICITY:{}} }',
            id="curl, with bare keys as in Perspective's guide",
        ),
        pytest.param(
            {"Content-Type": "text/plain"},
            '\ufeff{"comment":{"text":"idiot \\ud83d","type":"PLAIN_TEXT"},"requested_attributes":{"TOXICITY":null},'
            '"do_not_store":"true","languages":"en-GB","context":{"entries":[]},"clientToken":null}',
            id="the other spellings that Google takes",
        ),
    ],
)
def test_the_requests_of_real_clients_are_scored(server, headers, body):
    answer = server.post(ANALYZE, params={"key": KEY}, headers=headers, content=body.encode())
    assert summaries(answer.json()) == {"TOXICITY": 0.9}


def test_each_attribute_follows_its_heads(server):
    for text, high in {
        "good morning": set(),
        "you idiot": {"TOXICITY", "INSULT"},
        "damn that is good": {"TOXICITY", "PROFANITY"},
        "you damn idiot": {"TOXICITY", "INSULT", "PROFANITY", "SEVERE_TOXICITY"},
        "i will kill you": {"TOXICITY", "THREAT", "SEVERE_TOXICITY"},
        "they are vermin": {"TOXICITY", "IDENTITY_ATTACK", "SEVERE_TOXICITY"},
        "send me a nude": {"TOXICITY", "SEXUALLY_EXPLICIT"},
        f"send me a nude {'and the weather is fine ' * 40} they are vermin": {
            *("TOXICITY", "SEXUALLY_EXPLICIT", "IDENTITY_ATTACK", "SEVERE_TOXICITY")
        },
    }.items():
        scores = summaries(analyze(server, text, ATTRIBUTES))
        assert scores.keys() == ATTRIBUTES.keys()
        assert {name for name, score in scores.items() if score > 0.8} == high
    assert summaries(analyze(server, "you idiot", ["INSULT_EXPERIMENTAL"])) == {"INSULT_EXPERIMENTAL": 0.9}


def test_the_answer_has_perspectives_shape(server):
    score = {"value": 0.9, "type": "PROBABILITY"}
    assert analyze(server, "😀 you are an idiot", languages=["fr"], clientToken="c-1", doNotStore=False) == {
        "attributeScores": {
            "TOXICITY": {"spanScores": [{"begin": 0, "end": 19, "score": score}], "summaryScore": score}
        },
        "languages": ["fr"],
        "detectedLanguages": ["en"],
        "clientToken": "c-1",
    }


def test_sentences_have_their_own_scores_and_a_threshold_leaves_out_the_low_ones(server):
    text = "Good morning 😀. You idiot!\n\n\n\n\nكيف حالك؟ يا غبي"

    def spans(answer):
        found = answer["attributeScores"]["TOXICITY"]["spanScores"]
        return [(each["begin"], each["end"], each["score"]["value"]) for each in found]

    everything = spans(analyze(server, text, spanAnnotations=True))
    assert everything == [(0, 16, 0.01), (17, 27, 0.9), (32, 41, 0.01), (42, 48, 0.9)]
    wanted = {name: {"scoreThreshold": 0.5} for name in ("TOXICITY", "THREAT")}
    high = analyze(server, text, spanAnnotations=True, requestedAttributes=wanted)
    assert spans(high) == everything[1::2] and summaries(high) == {"TOXICITY": 0.9}


@given(st.text(" .\n؟a😀\u2028"), st.integers(1, 6))
def test_spans_are_few_enough_and_name_all_of_the_text_in_utf16(text, most):
    spans, units = sentences(text, most), text.encode("utf-16-le")
    assert len(spans) <= most
    assert all(units[2 * it.begin : 2 * it.end].decode("utf-16-le") == it.text for it in spans)
    assert "".join("".join(it.text for it in spans).split()) == "".join(text.split())


def test_an_attribute_whose_head_the_routed_model_lacks_is_an_error(start_console):
    settings = Settings(routes=Routes(arabic="plain", tunisian="plain", multilingual="full"))
    scorers = {"plain": HeadScorer(heads=(), tasks=("offensive",)), "full": HeadScorer()}
    server, arabic = start_console(moderator=Moderator(settings, scorers=scorers)), "صباح الخير"
    assert summaries(analyze(server, "good morning", ATTRIBUTES)).keys() == ATTRIBUTES.keys()
    for name in ATTRIBUTES.keys() - {"TOXICITY"}:
        error = analyze(server, arabic, ["TOXICITY", name])["error"]
        assert error["message"].startswith(
            f"Attribute {name} does not support request languages: ar (the model"
        )
        about = error["details"][0]["languageNotSupportedByAttributeError"]
        assert about == {"detectedLanguages": ["ar"], "attribute": name}
    assert list(summaries(analyze(server, arabic, ATTRIBUTES, dropUnsupportedAttributes=True))) == [
        "TOXICITY"
    ]


def test_what_cannot_be_scored_gets_googles_error_and_no_zero(server):
    standard_score = {"TOXICITY": {"scoreType": "STD_DEV_SCORE"}}
    for body, error_type in [
        (request(" \n"), "COMMENT_EMPTY"),
        ({"requestedAttributes": {"TOXICITY": {}}}, "COMMENT_EMPTY"),
        (request("secret " * 10_000), "COMMENT_TOO_LONG"),
        (request("secret", []), "NO_REQUESTED_ATTRIBUTES"),
        (request("secret", ["TOXICITY", "FLIRTATION"]), "INVALID_REQUEST"),
        (request("secret", requestedAttributes=standard_score), "INVALID_REQUEST"),
        (request(["secret"]), "INVALID_REQUEST"),
        ([request("secret")], "INVALID_REQUEST"),
        (b'{"comment": {"text": "secret', "INVALID_REQUEST"),
        (b"{a:" * 100_000, "INVALID_REQUEST"),
        (b"[" * 100_000, "INVALID_REQUEST"),
        (b"{a: '\xff", "INVALID_REQUEST"),
        (b"", "INVALID_REQUEST"),
        (request("\u200b"), "LANGUAGE_DETECTION_FAILED"),
        (
            request("صباح الخير يا أصدقاء".encode("cp1256").decode(errors="replace")),
            "LANGUAGE_DETECTION_FAILED",
        ),
        (request("secret", languages=["de"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (request(SPANISH), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (request(SPANISH, languages=["en"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body)
        answer = server.post(ANALYZE, headers={"X-Goog-Api-Key": KEY}, content=content)
        error = answer.json()["error"]
        assert (answer.status_code, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
        assert error["details"][0]["errorType"] == error_type and "secret" not in answer.text
    for text, status in [("poison", "INTERNAL"), ("outage", "UNAVAILABLE")]:
        assert analyze(server, text)["error"]["status"] == status
    assert analyze(server, "x" * 2**20)["error"]["code"] == 413
    assert server.post(ANALYZE, json=request("hello")).json()["error"]["status"] == "PERMISSION_DENIED"


def test_foreign_words_do_not_turn_abuse_into_an_error(server):
    assert summaries(analyze(server, f"{SPANISH} idiot", languages=["en"])) == {"TOXICITY": 0.9}


def test_discovery_needs_no_key_and_names_the_address_that_it_was_asked_at(server):
    headers = {"Host": "moderation.example", "X-Forwarded-Proto": "https"}
    found = server.get("/$discovery/rest?version=v1alpha1", headers=headers).json()
    assert found["rootUrl"] == "https://moderation.example/"
    assert server.get("/$discovery/rest?version=v1").json()["error"]["status"] == "NOT_FOUND"


def test_the_reference_has_a_request_that_works_and_no_dangling_name(start_console):
    server = start_console()
    document = server.get("/openapi.json")
    operation = document.json()["paths"][ANALYZE]["post"]
    answer = server.post(ANALYZE, json=operation["requestBody"]["content"]["application/json"]["example"])
    assert (
        answer.json().keys() == operation["responses"]["200"]["content"]["application/json"]["example"].keys()
    )
    named = {part.partition('"')[0] for part in document.text.split("#/components/schemas/")[1:]}
    assert named <= document.json()["components"]["schemas"].keys()


def test_no_key_reaches_a_log_even_when_a_request_crashes(start_console, caplog):
    class Broken(HeadScorer):
        def score(self, texts, languages):
            raise RuntimeError("a bug")

    caplog.set_level(logging.DEBUG)
    broken = start_console(scorer=Broken(), api_keys=KEYS)
    broken.get("/nowhere", params={"key": KEY})
    broken.post(ANALYZE, params={"key": f"{KEY}x"}, json=request("hello"))
    assert broken.post(ANALYZE, params={"key": KEY}, json=request("hello")).status_code == 500

    def logged():
        ours = [each for each in caplog.records if not each.name.startswith(("httpx", "httpcore"))]
        return "".join(map(caplog.handler.format, ours))

    eventually(lambda: "a bug" in logged())
    assert KEY not in logged()


@pytest.mark.parametrize("link", ["https://t.co/x1", "https://example.com/", "www.example.com/nice-day"])
def test_a_bare_link_is_scored_when_languages_are_given(server, link):
    scores = summaries(analyze(server, link, ATTRIBUTES, languages=["en"], spanAnnotations=True))
    assert scores.keys() == ATTRIBUTES.keys() and max(scores.values()) < 0.1
    assert analyze(server, link, languages=["de"])["error"]["code"] == 400
