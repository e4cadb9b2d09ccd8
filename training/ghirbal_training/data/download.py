"""Fetches the public corpora, pinned by commit and checksum."""

import hashlib
import io
import tomllib
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from ghirbal.errors import GhirbalError

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 60


class Origin(BaseModel, extra="forbid", frozen=True):
    repository: str
    commit: str
    path: str = ""
    archive: str | None = None
    files: dict[str, str]

    def url(self, host: str, name: str) -> str:
        path = PurePosixPath(self.repository, self.commit, self.path, self.archive or name)
        return f"{host.rstrip('/')}/{urllib.parse.quote(str(path))}"


class Provenance(BaseModel, extra="forbid", frozen=True):
    terms: str
    licensed: bool
    credit: str
    origins: tuple[Origin, ...]


SOURCES = {
    name: Provenance.model_validate(table)
    for name, table in tomllib.loads(Path(__file__).with_name("sources.toml").read_text("utf-8")).items()
}


def download_corpus(source: Provenance, folder: Path, host: str = GITHUB) -> int:
    """Fetches the files that are absent or altered, and returns how many. No unchecked byte is written."""
    fetched = 0
    for origin in source.origins:
        wanted = [name for name, digest in origin.files.items() if not _holds(folder / name, digest)]
        for name, content in _contents(origin, wanted, host):
            if (digest := _sha256(content)) != origin.files[name]:
                raise GhirbalError(
                    f"{name} from {origin.repository} has SHA-256 {digest}, not {origin.files[name]}."
                )
            folder.mkdir(parents=True, exist_ok=True)
            partial = folder / f"{name}.part"
            partial.write_bytes(content)
            partial.replace(folder / name)
            fetched += 1
    return fetched


def _contents(origin: Origin, names: list[str], host: str) -> Iterator[tuple[str, bytes]]:
    if not (origin.archive and names):
        yield from ((name, _get(origin.url(host, name))) for name in names)
        return
    url = origin.url(host, origin.archive)
    try:
        with zipfile.ZipFile(io.BytesIO(_get(url))) as archive:
            members = {PurePosixPath(member).name: member for member in archive.namelist()}
            yield from ((name, archive.read(members[name])) for name in names)
    except (zipfile.BadZipFile, KeyError):
        raise GhirbalError(f"{url} is not a zip file that holds {', '.join(names)}.") from None


def _get(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise GhirbalError(f"Cannot fetch {url}: {error}") from None


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and _sha256(path.read_bytes()) == digest


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
