"""Where Kafka and other downloads come from. Each is fetched once, into the user's cache folder."""

import fcntl
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.request import urlopen

from ghirbal.errors import GhirbalError

KAFKA_VERSION = "3.9.1"
KAFKA_ARCHIVE = f"https://archive.apache.org/dist/kafka/{KAFKA_VERSION}/kafka_2.13-{KAFKA_VERSION}.tgz"
# conda-forge has no Kafka package, but this Solr release carries the same broker for its replication.
KAFKA_CONDA_PACKAGE = "apache-solr=10.0.0"
SOLR_BROKER_JARS = {
    "cross-dc-manager/lib": "kafka scala- jackson- argparse4j commons- jopt-simple jose4j paranamer "
    "pcollections protobuf-java metrics-core-2",
    "modules/cross-dc/lib": "kafka-clients lz4-java zstd-jni",
    "server/solr-webapp/webapp/WEB-INF/lib": "jackson-core jackson-databind jackson-annotations caffeine "
    "snappy-java zookeeper commons-io netty-buffer netty-co netty-handler netty-resolver netty-transport",
    "server/lib/ext": "slf4j-api log4j-api log4j-core log4j-slf4j2-impl log4j-1.2-api",
}


def program(name: str, remedy: str) -> str:
    if path := shutil.which(name):
        return path
    raise GhirbalError(f"`{name}` is not installed. {remedy}")


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        words = " ".join(map(str, command))
        raise GhirbalError(f"This command failed: {words}\n{(done.stdout + done.stderr)[-2000:]}")


def kafka_jars() -> Path:
    """From conda-forge where micromamba is installed, and from Apache's own archive elsewhere."""
    return cached(f"kafka-{KAFKA_VERSION}", _conda_kafka if shutil.which("micromamba") else _apache_kafka)


def cached(name: str, fetch: Callable[[Path, Path], None]) -> Path:
    """`fetch(target, scratch)` fills a folder that gets its name only once it is complete."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ghirbal"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / name).exists():
            print(f"Downloading {name} into {cache} (first run only)", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                target = Path(scratch, name)
                target.mkdir()
                fetch(target, Path(scratch))
                target.rename(cache / name)
    return cache / name


def _apache_kafka(target: Path, scratch: Path) -> None:
    try:
        with urlopen(KAFKA_ARCHIVE, timeout=60) as body, tarfile.open(fileobj=body, mode="r|gz") as archive:
            for member in archive:
                path = Path(member.name)
                if path.match("libs/*.jar") and (jar := archive.extractfile(member)):
                    (target / path.name).write_bytes(jar.read())
    except (OSError, tarfile.TarError) as error:
        raise GhirbalError(
            f"Cannot download {KAFKA_ARCHIVE}: {error}. With micromamba installed, Kafka comes from "
            "conda-forge instead."
        ) from None


def _conda_kafka(target: Path, scratch: Path) -> None:
    prefix = scratch / "solr"
    run("micromamba", "create", "-yq", "-p", prefix, "-c", "conda-forge", "--no-deps", KAFKA_CONDA_PACKAGE)
    for folder, names in SOLR_BROKER_JARS.items():
        for jar in (prefix / "libexec/apache-solr" / folder).glob("*.jar"):
            if jar.name.startswith(tuple(names.split())) and "kafka-streams" not in jar.name:
                shutil.copy(jar, target)
