"""Fetches the public corpora, pinned by commit and checksum."""

import hashlib
import io
import re
import shutil
import tomllib
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from pydantic import BaseModel
from rich.console import Console
from rich.progress import track

from ghirbal.errors import GhirbalError

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 60
CONNECTIONS = 8


class Listed(BaseModel, extra="forbid", frozen=True):
    index: str
    suffix: str
    digest: str


class Origin(BaseModel, extra="forbid", frozen=True):
    repository: str
    commit: str
    path: str = ""
    archive: str | None = None
    files: dict[str, str]
    listed: Listed | None = None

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
    """Fetches the files that are absent or altered, and returns how many. No unchecked file is put in place."""
    fetched = 0
    for origin in source.origins:
        paths = {name: folder / PurePosixPath(name).name for name in origin.files}
        wanted = [name for name, digest in origin.files.items() if not _holds(paths[name], digest)]
        for name, content in _contents(origin, wanted, host):
            if (digest := _sha256(content)) != origin.files[name]:
                raise GhirbalError(
                    f"{name} from {origin.repository} has SHA-256 {digest}, not {origin.files[name]}."
                )
            _write(paths[name], content)
            fetched += 1
        if origin.listed:
            fetched += _download_listed(origin, origin.listed, folder, host)
    return fetched


def _download_listed(origin: Origin, listed: Listed, folder: Path, host: str) -> int:
    """They can be checked only together, so they wait in another folder, from which a failed run resumes."""
    stems = re.findall(r"^\w+", (folder / listed.index).read_text("utf-8"), re.MULTILINE)
    names = [stem + listed.suffix for stem in stems]
    if _digest_of_all(folder, names) == listed.digest:
        return 0
    waiting = folder.with_name(f"{folder.name}.part")
    absent = [name for name in names if not (waiting / name).exists()]
    console = Console(stderr=True)
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        fetches = pool.map(lambda name: _write(waiting / name, _get(origin.url(host, name))), absent)
        list(track(fetches, folder.name, len(absent), console=console, disable=not console.is_terminal))
    try:
        if (digest := _digest_of_all(waiting, names)) != listed.digest:
            raise GhirbalError(f"The files in {listed.index} have SHA-256 {digest}, not {listed.digest}.")
        for name in names:
            (waiting / name).replace(folder / name)
    finally:
        shutil.rmtree(waiting)
    return len(names)


def _digest_of_all(folder: Path, names: list[str]) -> str:
    paths = [folder / name for name in names]
    return _sha256("".join(_sha256(path.read_bytes()) for path in paths if path.is_file()).encode())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.part")
    partial.write_bytes(content)
    partial.replace(path)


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
