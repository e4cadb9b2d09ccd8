import pytest

from ghirbal.devstack.stack import Stack
from tests.chaos import faults
from tests.chaos.cluster import three_broker_stack
from tests.chaos.run import Run


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("chaos")) as servers:
        if not servers.triton:
            pytest.skip("Triton does not run here")
        servers.start()
        yield servers


def test_exactly_once_survives_every_kind_of_fault(stack, tmp_path):
    findings = Run(stack, tmp_path, "exactly-once", seed=1).play(3000, faults.FAULTS)
    assert findings.sound, findings
    assert findings.flagged and findings.dead


def test_at_least_once_loses_nothing(stack, tmp_path):
    chosen = [faults.kill_worker, faults.freeze_worker, faults.restart_kafka, faults.refuse_decisions]
    findings = Run(stack, tmp_path, "at-least-once", seed=2).play(2000, chosen)
    assert findings.sound, findings


def test_exactly_once_goes_on_without_its_coordinator_before_any_timeout(tmp_path):
    with three_broker_stack(tmp_path) as cluster:
        cluster.triton = cluster.settings.triton_url = None
        cluster.start()
        run = Run(cluster, tmp_path, "exactly-once", seed=1, timeouts={}, workers=1)
        findings = run.play(400, [faults.kill_transaction_coordinator])
    assert findings.sound, findings
    assert "took over" not in run.workers[0].log.read_text()


def test_the_check_fails_when_the_commit_comes_before_the_write(stack, tmp_path):
    findings = Run(stack, tmp_path, "at-least-once", seed=2, careless=True).play(
        400, [faults.refuse_decisions]
    )
    assert findings.lost > 0
    assert not findings.sound
