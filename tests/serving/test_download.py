import hashlib
import re
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from ghirbal import GhirbalError
from ghirbal.cli import app
from ghirbal_training.data import download
from ghirbal_training.data.download import SOURCES, Listed, Origin, Provenance


def source(licensed=True, **origin):
    files = {"posts.csv": hashlib.sha256(b"text\nhi\n").hexdigest()}
    origins = (Origin(repository="owner/corpus", commit="abc", files=files, **origin),)
    return Provenance(terms="Some terms.", licensed=licensed, credit="Its authors", origins=origins)


@pytest.fixture
def upstream(tmp_path):
    folder = tmp_path / "site/owner/corpus/abc"
    (folder / "the data").mkdir(parents=True)
    (folder / "the data/posts.csv").write_bytes(b"text\nhi\n")
    (folder / "posts.csv").write_bytes(b"text\naltered\n")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("inner/posts.csv", b"text\nhi\n")
        archive.writestr("../unwanted", b"")
    return folder


@pytest.fixture
def fetch(tmp_path, upstream, monkeypatch):
    sources = {
        "altered": source(),
        "gone": source(path="elsewhere"),
        "plain": source(path="the data"),
        "zipped": source(licensed=False, archive="all.zip"),
    }
    monkeypatch.setattr(download, "SOURCES", sources)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        options = ["--data", str(tmp_path / "data"), "--mirror", f"http://127.0.0.1:{server.server_port}"]
        yield lambda *words: CliRunner().invoke(app, ["download", *options, *words])
        server.shutdown()


def files(tmp_path):
    found = (path for path in (tmp_path / "data").rglob("*") if path.is_file())
    return {str(path.relative_to(tmp_path / "data")): path.read_bytes() for path in found}


def test_an_altered_or_missing_file_is_not_kept_and_the_other_corpora_are(fetch, tmp_path):
    result = fetch()
    assert isinstance(result.exception, GhirbalError)
    assert "altered, gone" in str(result.exception)
    assert "SHA-256" in result.stderr and "404" in result.stderr
    assert files(tmp_path) == {"plain/posts.csv": b"text\nhi\n", "zipped/posts.csv": b"text\nhi\n"}


def test_a_second_run_fetches_only_what_is_damaged(fetch, tmp_path, upstream):
    fetch("plain", "zipped")
    (upstream / "all.zip").unlink()
    (tmp_path / "data/plain/posts.csv").write_bytes(b"te")
    result = fetch("plain", "zipped")
    assert result.exit_code == 0
    assert "plain: fetched. Its authors. Some terms.\nzipped: up to date" in result.stdout
    assert files(tmp_path)["plain/posts.csv"] == b"text\nhi\n"


def test_listed_files_are_kept_only_together_and_a_failed_run_resumes(fetch, tmp_path, upstream):
    def sha256(text):
        return hashlib.sha256(text.encode()).hexdigest()

    (upstream / "lists").mkdir()
    for name, text in {"lists/index.txt": "a:::x\nb:::y\n", "a.xml": "altered", "b.xml": "two"}.items():
        (upstream / name).write_text(text)
    origin = Origin(
        repository="owner/corpus",
        commit="abc",
        files={"lists/index.txt": sha256("a:::x\nb:::y\n")},
        listed=Listed(index="index.txt", suffix=".xml", digest=sha256(sha256("one") + sha256("two"))),
    )
    download.SOURCES["many"] = source().model_copy(update={"origins": (origin,)})
    assert "SHA-256" in fetch("many").stderr
    assert list(files(tmp_path)) == ["many/index.txt"]

    (upstream / "a.xml").write_text("one")
    (upstream / "b.xml").unlink()
    assert "404" in fetch("many").stderr
    (upstream / "a.xml").unlink()
    (upstream / "b.xml").write_text("two")
    assert "many: fetched" in fetch("many").stdout
    assert files(tmp_path).keys() == {"many/index.txt", "many/a.xml", "many/b.xml"}
    assert "many: up to date" in fetch("many").stdout


def test_licensed_only_leaves_out_the_others(fetch, tmp_path):
    assert fetch("--licensed-only", "plain", "zipped").exit_code == 0
    assert list(files(tmp_path)) == ["plain/posts.csv"]


def test_an_unknown_corpus_stops_before_any_download(fetch, tmp_path):
    assert "no corpus plian" in str(fetch("plain", "plian").exception)
    assert files(tmp_path) == {}


def test_every_real_corpus_is_pinned_by_commit_and_checksum():
    for origin in (origin for each in SOURCES.values() for origin in each.origins):
        assert re.fullmatch("[0-9a-f]{40}", origin.commit)
        assert origin.files
        assert all(re.fullmatch("[0-9a-f]{64}", digest) for digest in origin.files.values())
