"""A first day with the real `nomad` command line: run a job, look at it, change it, break it."""

import os
import re
import signal

import pytest

from tests.conformance.cluster import holds, wait
from tests.conformance.everyday import (
    HTTP_PORT,
    QUICK_RESTART,
    WEB,
    address,
    alive,
    fetch,
    lines,
    prints,
    run,
    start,
    task_state,
    watching,
)
from tests.conformance.jobs import (
    FOREVER,
    NO_RESCHEDULE,
    NO_RESTART,
    block,
    healthy,
    ids,
    job,
    runs,
    update,
)

pytestmark = pytest.mark.needs_nomad

HELLO = """
variable "greeting" {
  type    = string
  default = "hello"
}

job "hello" {
  group "say" {
    task "it" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo ${upper(var.greeting)}; exec sleep 600"]
      }
    }
  }
}
"""


def records_pid(path):
    return f"echo $$ >> {path}; {FOREVER}"


def test_a_minimal_job_file_runs_and_job_run_waits_until_it_is_healthy(one_node, tmp_path):
    (tmp_path / "hello.nomad.hcl").write_text(HELLO)
    one_node.nomad("job", "run", "-var", "greeting=ahoy", str(tmp_path / "hello.nomad.hcl"))
    [allocation] = one_node.running("hello")
    assert healthy(allocation)
    assert one_node.nomad("alloc", "logs", "-stdout", allocation["ID"]).strip() == "AHOY"


def test_web_servers_answer_on_dynamic_ports_of_their_own(one_node):
    run(one_node, job("web", HTTP_PORT, update(), count=2, script=WEB))
    for allocation in runs(one_node, "web", 2):
        where = address(one_node, allocation)
        assert where in one_node.nomad("alloc", "status", allocation["ID"])
        page = wait(lambda where=where: fetch(f"http://{where}/"), "the front page")
        assert page.strip() == allocation["ID"]


def test_the_status_commands_lead_from_a_job_to_its_allocation_and_node(one_node):
    run(one_node, job("findme", update()))
    allocation = one_node.running("findme")[0]["ID"][:8]
    node = one_node.nodes["n1"].id[:8]
    assert re.search(r"findme +service .*running", one_node.nomad("job", "status"))
    assert re.search(f"{allocation} +{node} .*running", one_node.nomad("job", "status", "findm"))
    assert re.search(r"Client Status += running", one_node.nomad("alloc", "status", allocation))
    assert "findme" in one_node.nomad("status", allocation)
    assert re.search(f"{node} .* n1 .*ready", one_node.nomad("node", "status"))
    details = one_node.nomad("node", "status", "-verbose", node)
    assert allocation in details
    assert re.search(r"raw_exec +true +true", details)


def test_alloc_logs_keeps_the_two_streams_apart_tails_and_follows(one_node, tmp_path):
    gate, seen = tmp_path / "gate", tmp_path / "seen"
    script = f"echo oops >&2; seq 3; until [ -e {gate} ]; do sleep 0.1; done; echo later; {FOREVER}"
    allocation = start(one_node, "talker", job("talker", script=script))
    prints(one_node, allocation, "3")
    short = allocation["ID"][:8]
    assert one_node.nomad("alloc", "logs", "-stdout", short).split() == ["1", "2", "3"]
    assert one_node.nomad("alloc", "logs", "-stderr", short).split() == ["oops"]
    assert one_node.nomad("alloc", "logs", "-tail", "-n", "1", "-job", "talker").split() == ["3"]
    with watching(one_node, seen, "alloc", "logs", "-f", "-stdout", short):
        wait(lambda: "3" in lines(seen), "the old lines")
        gate.touch()
        wait(lambda: "later" in lines(seen), "the new line")
    assert lines(seen) == ["1", "2", "3", "later"]


def test_plan_shows_the_difference_and_its_exit_code_says_if_tasks_would_change(one_node):
    old, new = job("planned", update(), release=17), job("planned", update(), release=42)
    one_node.nomad("job", "plan", "-", stdin=old, exits=(1,))
    assert "planned" not in ids(one_node.get("/v1/jobs"))
    run(one_node, old)
    one_node.nomad("job", "plan", "-", stdin=old, exits=(0,))
    plan = one_node.nomad("job", "plan", "-", stdin=new, exits=(1,))
    assert re.search(r'RELEASE.*"17" => "42"', plan)
    assert "1 create/destroy update" in plan
    assert one_node.get("/v1/job/planned")["Version"] == 0


def test_the_index_from_a_plan_guards_against_a_colleagues_change(one_node):
    def planned_index(hcl):
        plan = one_node.nomad("job", "plan", "-", stdin=hcl, exits=(0, 1))
        return re.search(r"-check-index (\d+)", plan)[1]

    run(one_node, job("guarded", release=1), "-detach")
    mine = job("guarded", release=2)
    stale = planned_index(mine)
    run(one_node, job("guarded", release=3), "-detach")
    run(one_node, mine, "-detach", "-check-index", stale, exits=(1,))
    assert one_node.get("/v1/job/guarded")["Version"] == 1
    run(one_node, mine, "-detach", "-check-index", planned_index(mine))
    assert one_node.get("/v1/job/guarded")["Version"] == 2


def test_running_the_same_file_again_changes_nothing(one_node, tmp_path):
    hcl = job("again", update(), script=records_pid(tmp_path / "pids"))
    run(one_node, hcl)
    run(one_node, hcl)
    assert one_node.get("/v1/job/again")["Version"] == 0
    assert len(one_node.allocations("again")) == 1
    assert [alive(pid) for pid in lines(tmp_path / "pids")] == [True]


def test_scaling_adds_and_removes_copies_and_leaves_the_others_alone(one_node):
    run(one_node, job("elastic", update()))
    first = ids(one_node.running("elastic"))
    one_node.nomad("job", "scale", "elastic", "3")
    three = ids(runs(one_node, "elastic", 3))
    assert first < three
    one_node.nomad("job", "scale", "elastic", "g", "2")
    assert ids(runs(one_node, "elastic", 2)) < three


def test_stop_ends_the_process_and_keeps_the_record_until_purge(one_node, tmp_path):
    run(one_node, job("brief", update(), script=records_pid(tmp_path / "pids")))
    [pid] = lines(tmp_path / "pids")
    one_node.nomad("job", "stop", "brief")
    wait(lambda: not alive(pid), "the process to end")
    wait(lambda: one_node.get("/v1/job/brief")["Status"] == "dead", "the job to be dead")
    assert "stopped" in one_node.nomad("job", "status", "brief")
    one_node.nomad("job", "stop", "-purge", "brief")
    one_node.nomad("job", "status", "brief", exits=(1,))


def test_a_crashed_task_restarts_in_the_same_allocation(one_node, tmp_path):
    pids = tmp_path / "pids"
    allocation = start(one_node, "crashy", job("crashy", QUICK_RESTART, script=records_pid(pids)))
    os.kill(int(wait(lambda: lines(pids), "a pid")[0]), signal.SIGKILL)
    assert alive(wait(lambda: lines(pids)[1:], "a second process")[0])
    wait(lambda: task_state(one_node, allocation)["Restarts"] == 1, "the restart to be counted")
    assert ids(runs(one_node, "crashy", 1)) == {allocation["ID"]}


def test_a_killed_server_comes_back_with_its_jobs_and_restarts_no_task(cluster, tmp_path):
    cluster.add_node("n1")
    pids = tmp_path / "pids"
    run(cluster, job("steady", update(), script=records_pid(pids)))
    before, [pid] = ids(cluster.running("steady")), lines(pids)
    run(cluster, job("lastword", count=0), "-detach")
    cluster.server.kill()
    cluster.server.start()
    cluster.wait_for_leader()
    assert ids(wait(lambda: cluster.get("/v1/jobs"), "the jobs")) == {"steady", "lastword"}
    run(cluster, job("newcomer", update()))
    holds(lambda: alive(pid) and lines(pids) == [pid], "the first process is the only one")
    assert ids(cluster.allocations("steady")) == ids(cluster.running("steady")) == before


def test_a_killed_node_agent_takes_its_running_task_back(one_node, tmp_path):
    pids, gate = tmp_path / "pids", tmp_path / "gate"
    script = f"echo $$ >> {pids}; until [ -e {gate} ]; do sleep 0.1; done; echo unseen; {FOREVER}"
    run(one_node, job("orphan", update(), script=script))
    [allocation], [pid] = one_node.running("orphan"), lines(pids)
    one_node.nodes["n1"].kill()
    gate.touch()
    one_node.nodes["n1"].start()
    prints(one_node, allocation, "unseen")
    holds(lambda: alive(pid) and lines(pids) == [pid], "the first process is the only one")
    assert ids(one_node.running("orphan")) == {allocation["ID"]}
    one_node.nomad("job", "stop", "orphan")
    wait(lambda: not alive(pid), "the new agent to stop the old process")


def test_validate_accepts_a_good_job_without_registering_it(one_node):
    one_node.nomad("job", "validate", "-", stdin=job("valid"))
    assert "valid" not in ids(one_node.get("/v1/jobs"))


@pytest.mark.parametrize(
    ("cause", "hcl"),
    [
        ("count", job("bad", count=-1)),
        ("priority", job("bad", priority=500)),
        ("twice", job("bad", block("network", block('port "twice"'), block('port "twice"')))),
        ("destination", job("bad", task=block("template", data="x", destination="../../../x"))),
    ],
    ids=["count", "priority", "duplicate port", "template outside the task"],
)
def test_a_bad_job_is_refused_with_a_message_that_names_the_cause(one_node, cause, hcl):
    assert cause in one_node.nomad("job", "validate", "-", stdin=hcl, exits=(1,)).lower()
    assert cause in run(one_node, hcl, exits=(1,)).lower()
    assert "bad" not in ids(one_node.get("/v1/jobs"))


def test_job_run_exits_2_and_names_the_resource_that_no_node_has(one_node):
    assert "memory" in run(one_node, job("glutton", type="batch", memory=999999), exits=(2,))
    assert "memory" in one_node.nomad("job", "status", "glutton")


def test_a_missing_program_fails_job_run_and_alloc_status_names_it(one_node):
    deadlines = update(healthy_deadline="3s", progress_deadline="4s")
    hcl = job("typo", deadlines, NO_RESTART, NO_RESCHEDULE).replace("/bin/sh", "/bin/nonesuch")
    run(one_node, hcl, exits=(1,))
    [allocation] = one_node.allocations("typo", ClientStatus="failed")
    assert "nonesuch" in one_node.nomad("alloc", "status", allocation["ID"])
