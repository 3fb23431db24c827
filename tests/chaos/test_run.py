from tests.chaos.network import can_partition
from tests.chaos.run import run


def test_a_short_run_of_faults_breaks_no_promise(tmp_path):
    report = run(tmp_path, seconds=25, seed=1)
    assert not report.violations, str(report)
    assert report.faults["kill the leader"]
    assert report.faults["reject between the leader and the standbys and etcd"] == can_partition()
    assert {c.kind for c in report.calls if c.outcome == "ok"} == {"register", "set", "read"}
