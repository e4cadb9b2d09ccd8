"""deploy/alerts.yml, evaluated by Prometheus's own promtool."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client import REGISTRY, generate_latest

import ghirbal.models.cache
import ghirbal.stream.metrics  # noqa: F401 (each registers its metrics)

RULES = Path(__file__).parents[2] / "deploy" / "alerts.yml"
SCORE = 'ghirbal_score_{}{{language="ar",task="hate"}}'
# A sample a minute, in promtool's notation: START+STEPxTIMES, and _ for no sample.
HEALTHY = {
    'up{job="ghirbal"}': "1x600",
    "ghirbal_loop_age_seconds": "1x600",
    'ghirbal_waiting{on="model"}': "0x600",
    'ghirbal_waiting{on="group"}': "0x10 1 0x600",
    "ghirbal_expired_posts_total": "0x600",
    'ghirbal_lag{partition="0"}': "2000x600",
    'ghirbal_decisions_total{action="allow"}': "0+6000x600",
    "ghirbal_reconnects_total": "0x10 2x600",
    'ghirbal_dead_letters_total{cause="invalid_json"}': "0+6x600",
    'ghirbal_unscored_total{reason="model_failed"}': "0x10 3x600",
    'ghirbal_unscored_total{reason="no_text"}': "0+100x600",
    'ghirbal_cache_lookups_total{result="unavailable"}': "0x10 50x600",
    SCORE.format("count"): "0+100x600",
    SCORE.format("sum"): "0+10x600",
}
CASES = [
    (None, 20, {}),
    (None, 600, {}),
    ("GhirbalNoWorker", 20, {'up{job="ghirbal"}': "1x10 0x10"}),
    ("GhirbalLoopStuck", 20, {"ghirbal_loop_age_seconds": "1x10 60+60x10"}),
    ("GhirbalWaiting", 20, {'ghirbal_waiting{on="model"}': "0x10 1x10"}),
    ("GhirbalPostsExpired", 90, {"ghirbal_expired_posts_total": "3x70 10x20"}),
    ("GhirbalPostsExpired", 20, {"ghirbal_expired_posts_total": "_x10 7x10"}),
    (None, 90, {"ghirbal_expired_posts_total": "_x10 7x80"}),
    ("GhirbalFallingBehind", 20, {'ghirbal_lag{partition="0"}': "50000x20"}),
    ("GhirbalReconnecting", 20, {"ghirbal_reconnects_total": "0+1x20"}),
    ("GhirbalDeadLetters", 20, {'ghirbal_dead_letters_total{cause="invalid_json"}': "0+120x20"}),
    ("GhirbalModelFailures", 20, {'ghirbal_unscored_total{reason="model_failed"}': "0+1x20"}),
    ("GhirbalCacheUnavailable", 20, {'ghirbal_cache_lookups_total{result="unavailable"}': "0+50x20"}),
    ("GhirbalScoreDrift", 600, {SCORE.format("sum"): "0+10x419 4200+50x180"}),
]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize(("alert", "minute", "changes"), CASES)
def test_each_fault_fires_its_own_alert_and_no_other(alert, minute, changes, tmp_path):
    check = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    series = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    done = subprocess.run(
        ["promtool", "test", "rules", tmp_path / "case.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case_and_reads_metrics_that_the_worker_has():
    rules = RULES.read_text()
    assert set(re.findall(r"alert: (\w+)", rules)) == {alert for alert, _, _ in CASES if alert}
    served = set(re.findall(r"# TYPE (\w+)", generate_latest(REGISTRY).decode()))
    assert {re.sub("_(sum|count)$", "", name) for name in re.findall(r"ghirbal_\w+", rules)} <= served
