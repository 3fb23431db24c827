import re

from tests.conformance.jobs import job, runs, update


def test_the_exit_status_says_whether_the_change_is_absorbed(roost, one_node):
    one_node.submit(job("web", update(max_parallel=0)))
    runs(one_node, "web", 1)

    alone = roost("node", "drain", "--dry-run", "n1", exits=2).out
    assert re.search(r"Would wait\n  web, version 0: 0 of 1 running", alone)
    assert one_node.get("/v1/nodes")[0]["SchedulingEligibility"] == "eligible"

    helped = roost("what-if", "--drain", "n1", "--add", "1", "--like", "n1").out
    assert re.search(r"web\.\w+\[0\] +move +n1 +new-1\n", helped)
    assert "Without n1: 1 job would wait." in roost("what-if", "--any-one-node", exits=2).out


def test_flags_that_make_no_question_are_refused_without_a_server(terminal):
    assert "ask something" in terminal("what-if", exits=1).err
    assert "go in pairs" in terminal("what-if", "--add", "2", exits=1).err
    racks = ("--lose-rack", "r1", "--lose-rack", "r2")
    assert "no node has both" in terminal("what-if", *racks, exits=1).err
