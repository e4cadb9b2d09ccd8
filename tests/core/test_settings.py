import re
from pathlib import Path

import pytest

from ghirbal import GhirbalError, Settings


def test_variables_win_over_the_file_key_by_key(tmp_path, monkeypatch):
    (path := tmp_path / "ghirbal.toml").write_text(
        'kafka_group = "a"\n[routes]\narabic = "x"\ntunisian = "y"'
    )
    monkeypatch.setenv("GHIRBAL_KAFKA_GROUP", "b")
    monkeypatch.setenv("GHIRBAL_ROUTES__TUNISIAN", "z")
    settings = Settings.load(path)
    assert settings.kafka_group == "b"
    assert [settings.routes.for_language(each).model for each in ("ar", "ar-Latn", "fr")] == [
        "x",
        "z",
        "compact",
    ]


def test_both_ways_to_make_settings_read_the_named_file(tmp_path, monkeypatch):
    (path := tmp_path / "ghirbal.toml").write_text('kafka_group = "ours"')
    monkeypatch.setenv("GHIRBAL_CONFIG", str(path))
    assert Settings().kafka_group == Settings.load().kafka_group == "ours"


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("GHIRBAL_KAFKA_BROKER", "GHIRBAL_KAFKA_BROKER is not a setting. Did you mean GHIRBAL_KAFKA_BROKERS"),
        ("GHIRBAL_ROUTES__ARABIK", "routes.arabik"),
        ("GHIRBAL_KAFKA_GROUP__NAME", "GHIRBAL_KAFKA_GROUP__NAME"),
        ("GHIRBAL_DELIVERY", "delivery"),
        ("GHIRBAL_PASSTHROUGH_FIELDS", "passthrough_fields"),
    ],
)
def test_a_bad_variable_is_named_without_its_value(monkeypatch, variable, message):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.raises(GhirbalError, match=message) as raised:
        Settings.load()
    assert "hunter2" not in str(raised.value)


def test_an_unknown_key_is_named(tmp_path):
    (path := tmp_path / "ghirbal.toml").write_text('triton = "localhost:8001"')
    with pytest.raises(GhirbalError, match="triton: Extra"):
        Settings.load(path)


def test_the_variables_that_kubernetes_adds_for_a_service_are_not_settings(monkeypatch):
    for service in ("GHIRBAL", "GHIRBAL_CONSOLE"):
        for name, value in {
            "SERVICE_HOST": "10.0.0.11",
            "SERVICE_PORT": "80",
            "SERVICE_PORT_HTTP": "80",
            "PORT": "tcp://10.0.0.11:80",
            "PORT_80_TCP": "tcp://10.0.0.11:80",
            "PORT_80_TCP_ADDR": "10.0.0.11",
        }.items():
            monkeypatch.setenv(f"{service}_{name}", value)
    assert Settings.load().console_port == 8080
    monkeypatch.setenv("GHIRBAL_CONSOLE_PORT", "9000")
    assert Settings.load().console_port == 9000


@pytest.mark.parametrize(
    ("variable", "port"), [(None, 9464), ("tcp://10.0.0.11:80", 9464), ("9000", 9000), ("", None)]
)
def test_the_images_metrics_port_outlasts_a_service_named_ghirbal_metrics(monkeypatch, variable, port):
    for name, value in re.findall(
        r"(GHIRBAL_\w+)=(\S+)", (Path(__file__).parents[2] / "Dockerfile").read_text()
    ):
        monkeypatch.setenv(name, value)
    if variable is not None:
        monkeypatch.setenv("GHIRBAL_METRICS_PORT", variable)
    assert Settings.load().metrics_port == port
