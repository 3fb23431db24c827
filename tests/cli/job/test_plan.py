import re

from tests.conformance.jobs import ids, job, update


def plan(roost, hcl, exits):
    return roost("job", "plan", "-", stdin=hcl, exits=exits).out


def test_a_new_job_exits_1_and_is_not_registered(roost, one_node):
    printed = plan(roost, job("new", count=2), exits=1)
    assert '+ job "new"' in printed
    assert "Allocations: 2 to start." in printed
    assert "new" not in ids(one_node.get("/v1/jobs"))


def test_no_change_exits_0_and_a_change_shows_only_what_differs(roost):
    roost.run(job("planned", update(), release=17))
    assert "No allocation would" in plan(roost, job("planned", update(), release=17), exits=0)
    printed = plan(roost, job("planned", update(), release=42), exits=1)
    assert '~ Env[RELEASE]: "17" => "42"' in printed
    assert "Allocations: 1 to replace." in printed
    assert "NODE" not in printed


def test_a_plan_says_when_it_shows_only_the_first_step(roost):
    roost.run(job("stepwise", update(), count=2))
    assert "first step" in plan(roost, job("stepwise", update(), count=2, release=2), exits=1)
    assert "first step" not in plan(roost, job("stepwise", update(), count=3), exits=1)


def test_a_plan_says_what_would_have_no_place(roost):
    assert "not enough free memory" in plan(roost, job("huge", memory=999999), exits=1)


def test_the_plans_index_guards_against_a_change_in_between(roost, one_node):
    def index():
        return re.search(r"--check-index (\d+)", plan(roost, mine, exits=1))[1]

    mine = job("guarded", count=1, release=2)
    stale = index()
    roost.run(job("guarded", count=0), "--detach")
    assert "index" in roost.run(mine, "--detach", "--check-index", stale, exits=1).err
    assert one_node.get("/v1/job/guarded")["Version"] == 0
    roost.run(mine, "--detach", "--check-index", index())
    assert one_node.get("/v1/job/guarded")["Version"] == 1


def test_every_error_exits_255(roost):
    roost("job", "plan", "--nonesuch", exits=255)
    roost.with_env(ROOST_ADDR="http://127.0.0.1:1")("job", "plan", "-", stdin=job("x"), exits=255)


def test_json_is_the_servers_plan(roost):
    result = roost.json("job", "plan", "-", stdin=job("scripted"), exits=1)
    assert result["Annotations"]["DesiredTGUpdates"]["g"]["Place"] == 1
