import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import orjson
import pytest

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.devstack import TritonServer, free_port
from ghirbal.errors import ModelUnavailableError, ScoringError
from ghirbal.models.connect import connect_scorer
from ghirbal.models.correction import Correction
from ghirbal.models.format.folder import CORRECTION, update_manifest
from ghirbal.models.local import LocalScorer
from ghirbal.models.triton.entry import CONFIG, MODEL, write_entry
from ghirbal.text.ngrams import LinearModel
from tests.serving.conftest import REPOSITORY, assert_close, copy_model, wait_until

SHIPPED = ("compact", "marbert", "arabert", "xlmr")
LANGUAGES = ["en", "en", "ar"]


def answers(scorer):
    with suppress(ModelUnavailableError):
        return len(scorer.score(["hello"], ["en"]).probabilities) == 1
    return False


@pytest.fixture(scope="module")
def fragile(workshop):
    folder = copy_model(workshop.folder("fragile"))
    shutil.copy(Path(__file__).with_name("fragile_model.py"), folder / "model.py")
    write_entry(folder)
    workshop.client.load_model("fragile")
    return folder


@contextmanager
def gate_closed(folder):
    (folder / "gate").touch()
    try:
        yield
    finally:
        (folder / "gate").unlink()


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_entries_are_those_that_training_writes(name):
    assert (REPOSITORY / name / "config.pbtxt").read_text() == CONFIG
    assert (REPOSITORY / name / "1/model.py").read_text() == MODEL


def test_an_entry_is_written_only_in_a_version_folder_and_never_over_the_users_own(tmp_path):
    assert not write_entry(tmp_path / "my-model")
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "config.pbtxt").write_text("mine")
    assert write_entry(tmp_path / "2")
    assert ((tmp_path / "config.pbtxt").read_text(), (tmp_path / "2/model.py").read_text()) == ("mine", MODEL)


def test_a_model_that_triton_lacks_stops_start_up_with_the_command_that_builds_it(workshop):
    settings = Settings.load(REPOSITORY / "routes.toml", triton_url=workshop.server.address)
    with pytest.raises(GhirbalError, match=r"ghirbal train \w+ --data data --out triton_repo") as stop:
        Moderator(settings).check_models()
    assert not isinstance(stop.value, ModelUnavailableError)


def test_a_server_that_is_down_at_start_up_is_something_to_wait_for():
    with pytest.raises(ModelUnavailableError):
        Moderator(Settings(triton_url=f"127.0.0.1:{free_port()}")).check_models()


def test_a_folder_runs_in_process_even_when_there_is_a_server(tmp_path):
    assert answers(connect_scorer(str(copy_model(tmp_path)), Settings(triton_url=f"127.0.0.1:{free_port()}")))


def test_a_swapped_model_never_meets_cached_scores_or_the_old_manifest(workshop, redis_server, texts):
    workshop.serve("swapped")
    settings = Settings(**workshop.settings.model_dump() | {"redis_url": redis_server.url})
    all_hits, some_hits = connect_scorer("swapped", settings), connect_scorer("swapped", settings)
    before = all_hits.score(texts[:2], LANGUAGES[:2])
    some_hits.score(texts[:2], LANGUAGES[:2])

    workshop.client.unload_model("swapped")
    wait_until(lambda: not answers(all_hits))
    with pytest.raises(ModelUnavailableError):
        all_hits.score(texts[:2], LANGUAGES[:2])
    workshop.serve("swapped", shift=-3)

    expected = connect_scorer(str(workshop.folder("swapped")), Settings()).score(texts, LANGUAGES)
    assert expected.manifest.fingerprint != before.manifest.fingerprint
    assert not np.allclose(expected.probabilities[:2], before.probabilities, atol=0.01)
    for scorer, count in ((all_hits, 2), (some_hits, 3), (all_hits, 3)):
        answer = scorer.score(texts[:count], LANGUAGES[:count])
        assert answer.manifest.model_dump() == expected.manifest.model_dump()
        assert_close(answer.probabilities, expected.probabilities[:count])


def test_one_clients_bad_text_does_not_fail_requests_merged_with_it(workshop, fragile):
    def queued():
        metrics = httpx.get(f"http://127.0.0.1:{workshop.server.metrics_port}/metrics", trust_env=False).text
        return 'nv_inference_pending_request_count{model="fragile",version="1"} 3' in metrics

    def score(*texts):
        return connect_scorer("fragile", workshop.settings).score(texts, ["en"] * len(texts)).probabilities

    def batches():
        return [set(line.split("|")) for line in (fragile / "batches").read_text().splitlines()]

    alone = score("you idiot")
    with ThreadPoolExecutor(4) as pool, gate_closed(fragile):
        pool.submit(score, "first")
        wait_until(lambda: {"first"} in batches())
        good, bad, other = (
            pool.submit(score, *it) for it in (["you idiot"], ["secret", "poison"], ["a", "b"])
        )
        wait_until(queued)
    assert {"you idiot", "secret", "poison", "a", "b"} in batches()
    assert_close(good.result(), alone)
    assert len(other.result()) == 2
    assert isinstance(bad.exception(), ScoringError)
    assert "secret" not in str(bad.exception()) + workshop.server.log.read_text()


def test_a_hung_model_is_unavailable_at_the_deadline_and_answers_afterwards(workshop, fragile):
    scorer = connect_scorer("fragile", workshop.settings.model_copy(update={"triton_timeout_seconds": 0.5}))
    with gate_closed(fragile), pytest.raises(ModelUnavailableError, match="Deadline"):
        scorer.score(["hello"], ["en"])
    wait_until(lambda: answers(scorer))


def test_a_dead_stub_is_unavailable_and_blames_no_post(workshop, fragile):
    scorer = connect_scorer("fragile", workshop.settings)
    with ThreadPoolExecutor(1) as pool, gate_closed(fragile):
        call = pool.submit(scorer.score, ["in flight"], ["en"])
        wait_until(
            lambda: (fragile / "batches").exists() and "in flight" in (fragile / "batches").read_text()
        )
        os.kill(int((fragile / "pid").read_text()), signal.SIGKILL)
        assert isinstance(call.exception(), ModelUnavailableError)
    workshop.client.unload_model("fragile")
    workshop.client.load_model("fragile")
    wait_until(lambda: answers(scorer))


@pytest.mark.parametrize(
    ("document", "status"),
    [({"texts": ["hello"], "languages": ["en"]}, 200), ({"texts": ["secret"]}, 500), (["secret"], 500)],
)
def test_any_http_client_can_call_a_model_and_a_bad_request_is_not_echoed(triton, document, status):
    request = {
        "name": "REQUEST",
        "shape": [1, 1],
        "datatype": "BYTES",
        "data": [orjson.dumps(document).decode()],
    }
    url = f"http://127.0.0.1:{triton.http_port}/v2/models/compact/infer"
    response = httpx.post(url, json={"inputs": [request]}, timeout=120, trust_env=False)
    assert response.status_code == status
    assert "secret" not in response.text


@pytest.mark.usefixtures("workshop")
def test_a_fresh_repository_starts_over_tls_and_refuses_unbuilt_models_and_strangers(tmp_path, certificate):
    cert, key = certificate
    for name in ("compact", "xlmr"):
        write_entry(tmp_path / "repository" / name / "1")
    flags = ["--grpc-use-ssl=true", "--grpc-use-ssl-mutual=true", f"--grpc-root-cert={cert}"]
    flags += [f"--grpc-server-cert={cert}", f"--grpc-server-key={key}"]
    identity = {"triton_cert_file": cert, "triton_key_file": key}
    with TritonServer(tmp_path, tmp_path / "repository", flags) as server:
        trusted = Settings(triton_url=server.address, triton_ca_file=cert, **identity)
        assert answers(connect_scorer("compact", trusted))
        with pytest.raises(GhirbalError, match="ghirbal train xlmr"):
            connect_scorer("xlmr", trusted).score([], [])
        for stranger in ({}, {"triton_ca_file": cert}, identity):
            assert not answers(connect_scorer("compact", Settings(triton_url=server.address, **stranger)))


def test_an_adapted_model_scores_on_triton_as_it_does_in_process(workshop, texts):
    folder, languages = copy_model(workshop.folder("adapted")), ["en", "en", "ar"]
    before, manifest = LocalScorer(folder).score(texts, languages)
    heads = len(manifest.binary_heads)
    no_ngrams = LinearModel(np.zeros((2, heads + 1), np.int8), np.ones(heads + 1), np.zeros(heads))
    lines = np.full((2 * heads, heads), -1.0)
    Correction(no_ngrams, {"morning": [9.0] * heads}, lines, ["ar"]).write(folder / CORRECTION)
    update_manifest(folder)
    write_entry(folder)
    workshop.client.load_model("adapted")
    after = connect_scorer("adapted", workshop.settings).score(texts, languages).probabilities
    assert_close(after, LocalScorer(folder).score(texts, languages).probabilities)
    assert np.sign((after - before)[:, 1].round(3)).tolist() == [1, 0, -1]
