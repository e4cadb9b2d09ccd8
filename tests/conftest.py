"""Real servers, shared by the whole test session. A test that kills one must start it again."""

import os
import uuid
from pathlib import Path

import hypothesis
import pytest

from ghirbal import Settings
from ghirbal.devstack import KafkaServer, RedisServer, TritonServer
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.stream.topics import create_topics

TRITON_REPOSITORY = Path(__file__).parent.parent / "triton_repo"

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _without_the_users_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("GHIRBAL_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def triton(tmp_path_factory):
    """Serves `compact` from the project's own model repository."""
    if reason := why_no_triton():
        pytest.skip(reason)
    flags = ["--model-control-mode=explicit", "--load-model=compact"]
    with TritonServer(tmp_path_factory.mktemp("triton"), TRITON_REPOSITORY, flags) as server:
        yield server


@pytest.fixture
def stream_settings(kafka):
    """A new group, and new topics of two partitions each."""
    prefix = uuid.uuid4().hex[:8]
    names = ("posts", "decisions", "flags", "dlq", "reviews", "audit", "events")
    topics = {f"{name}_topic": f"{prefix}.{name}" for name in names}
    settings = Settings(kafka_brokers=kafka.address, kafka_group=prefix, **topics)
    create_topics(settings, partitions=2)
    return settings
