import signal

from tests.conformance.everyday import alive, lines
from tests.conformance.jobs import block, group, ids, job, update


def test_scale_returns_when_the_new_count_runs(roost, one_node):
    roost.run(job("elastic", update()))
    for count in (3, 1, 0):
        roost("job", "scale", "elas", count)
        assert len(one_node.running("elastic")) == count


def test_scale_needs_the_group_when_there_are_several(roost, one_node):
    roost.run(block('job "shop"', update(), group("front", count=0), group("back", count=0)))
    assert "one of: back, front" in roost("job", "scale", "shop", 1, exits=1).err
    roost("job", "scale", "shop", "back", 1)
    assert [each["TaskGroup"] for each in one_node.running("shop")] == ["back"]


def test_a_stopped_job_is_not_scaled(roost):
    roost.run(job("asleep", count=0))
    roost("job", "stop", "asleep")
    assert "is stopped" in roost("job", "scale", "asleep", 1, exits=1).err


def test_stop_returns_when_the_task_has_ended_even_with_purge(roost, one_node, tmp_path):
    stubborn = f"trap '' INT TERM; echo $$ > {tmp_path}/pid; while :; do sleep 0.1; done"
    roost.run(job("stubborn", update(), script=stubborn))
    roost("job", "stop", "--purge", "stubborn")
    assert not alive(*lines(tmp_path / "pid"))
    assert "stubborn" not in ids(one_node.get("/v1/jobs"))


def test_a_purge_is_whole_when_its_wait_is_interrupted(roost, one_node, tmp_path):
    lingering = f"trap '' INT TERM; until [ -e {tmp_path}/end ]; do sleep 0.1; done"
    roost.run(job("lingering", update(), script=lingering, kill_timeout="30s"))
    with roost.background("job", "stop", "--purge", "lingering") as stopping:
        stopping.prints("Waiting for 1 allocation to end")
        stopping.process.send_signal(signal.SIGINT)
        stopping.exits(130)
    (tmp_path / "end").touch()
    assert "lingering" not in ids(one_node.get("/v1/jobs"))


def test_stop_asks_before_it_acts_on_the_start_of_a_name(roost, one_node):
    roost.run(job("precious", count=0))
    assert "--yes" in roost("job", "stop", "prec", exits=1).err
    assert roost.on_screen("job", "stop", "prec", typed="n\n")[0] == 1
    assert not one_node.get("/v1/job/precious")["Stop"]
    assert roost.on_screen("job", "stop", "prec", typed="y\n")[0] == 0
    assert one_node.get("/v1/job/precious")["Stop"]
