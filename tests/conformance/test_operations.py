"""The second week with the real `nomad` command line: batch work, settings, and repairs."""

import json
import re
from pathlib import Path

import pytest

from tests.conformance.cluster import holds, wait
from tests.conformance.everyday import LISTEN, ended, lines, prints, run, start, task_state
from tests.conformance.jobs import (
    FOREVER,
    NO_RESCHEDULE,
    NO_RESTART,
    block,
    constraint,
    group,
    ids,
    job,
    nodes,
    runs,
    update,
)

pytestmark = pytest.mark.needs_nomad


def as_json(cluster, *args):
    return json.loads(cluster.nomad(*args))


def children(cluster, parent):
    return [each["ID"] for each in cluster.get("/v1/jobs") if each["ParentID"] == parent]


def test_a_batch_job_runs_each_copy_once_and_is_then_finished(one_node, tmp_path):
    done = tmp_path / "done"
    run(one_node, job("crunch", type="batch", count=3, script=f"echo $NOMAD_ALLOC_INDEX >> {done}"))
    wait(lambda: one_node.get("/v1/job/crunch")["Status"] == "dead", "the job to finish")
    assert one_node.get("/v1/job/crunch/summary")["Summary"]["g"]["Complete"] == 3
    one_node.nomad("job", "eval", "crunch")
    holds(lambda: sorted(lines(done)) == ["0", "1", "2"], "each copy ran once", 1)
    assert len(one_node.allocations("crunch")) == 3


def test_a_failed_batch_job_keeps_its_exit_code_and_its_logs(one_node):
    script = "echo disk full >&2; exit 7"
    run(one_node, job("doomed", NO_RESTART, NO_RESCHEDULE, type="batch", script=script))
    allocation = ended(one_node, "doomed", "failed")
    events = task_state(one_node, allocation)["Events"]
    assert [e["ExitCode"] for e in events if e["Type"] == "Terminated"] == [7]
    assert one_node.nomad("alloc", "logs", "-stderr", allocation["ID"]).strip() == "disk full"
    assert one_node.get("/v1/job/doomed/summary")["Summary"]["g"]["Failed"] == 1


def test_a_sysbatch_job_runs_once_on_every_node(cluster, tmp_path):
    cluster.add_nodes("n1", "n2")
    done = tmp_path / "done"
    run(cluster, job("patch", type="sysbatch", script=f"echo ${{node.unique.name}} >> {done}"))
    wait(lambda: len(cluster.allocations("patch", ClientStatus="complete")) == 2, "both to finish")
    holds(lambda: sorted(lines(done)) == ["n1", "n2"], "each node ran it once", 1)
    assert nodes(cluster.allocations("patch")) == ["n1", "n2"]


def test_a_periodic_job_waits_for_its_time_unless_it_is_forced(one_node):
    schedule = block("periodic", crons=["0 3 29 2 *"], time_zone="Europe/Paris")
    run(one_node, block('job "leap"', schedule, group("g", script="echo ran"), type="batch"))
    assert "-02-29" in one_node.nomad("job", "status", "leap")
    assert children(one_node, "leap") == one_node.allocations("leap") == []
    one_node.nomad("job", "periodic", "force", "leap")
    [child] = children(one_node, "leap")
    assert child.startswith("leap/periodic-")
    assert prints(one_node, ended(one_node, child), "\n") == "ran\n"
    assert child in one_node.nomad("job", "status", "leap")


def test_dispatch_hands_a_payload_and_meta_to_a_parameterized_job(one_node):
    asks = block("parameterized", payload="required", meta_required=["to"], meta_optional=["tone"])
    script = "echo $NOMAD_META_to $NOMAD_META_tone $(cat local/letter)"
    work = group("g", script=script, task=block("dispatch_payload", file="letter"))
    run(one_node, block('job "mail"', asks, block("meta", tone="warm"), work, type="batch"))

    def dispatch(*flags, exits=(0,)):
        return one_node.nomad("job", "dispatch", *flags, "mail", "-", stdin="hi", exits=exits)

    dispatch(exits=(1,))
    assert "stamp" in dispatch("-meta", "to=ann", "-meta", "stamp=no", exits=(1,))
    assert children(one_node, "mail") == []
    printed = dispatch("-meta", "to=ann")
    [child] = children(one_node, "mail")
    assert child in printed
    assert prints(one_node, ended(one_node, child), "\n") == "ann warm hi\n"


def test_variables_are_stored_listed_and_guarded_by_check_and_set(one_node):
    def put(index, value, exits=(0,)):
        one_node.nomad("var", "put", f"-check-index={index}", "app/db", f"pw={value}", exits=exits)

    put(0, "one")
    first = as_json(one_node, "var", "get", "-out=json", "app/db")
    assert first["Items"] == {"pw": "one"}
    put(0, "clobber", exits=(1,))
    put(first["ModifyIndex"], "two")
    put(first["ModifyIndex"], "stale", exits=(1,))
    assert one_node.nomad("var", "get", "-item=pw", "app/db").strip() == "two"
    [listed] = as_json(one_node, "var", "list", "-out=json", "app/")
    assert listed["Path"] == "app/db"
    assert "Items" not in listed
    one_node.nomad("var", "purge", "app/db")
    one_node.nomad("var", "get", "app/db", exits=(1,))


def test_namespaces_keep_jobs_of_the_same_name_apart(one_node):
    hcl = job("twin", update(), script=f"echo $NOMAD_NAMESPACE; {FOREVER}")
    assert "staging" in run(one_node, hcl, "-namespace=staging", exits=(1,))
    one_node.nomad("namespace", "apply", "-description=rehearsals", "staging")
    assert "rehearsals" in one_node.nomad("namespace", "list")
    run(one_node, hcl)
    run(one_node, hcl, "-namespace=staging")
    everywhere = one_node.get("/v1/jobs?namespace=*&prefix=twin")
    assert sorted(each["Namespace"] for each in everywhere) == ["default", "staging"]
    logs = one_node.nomad("alloc", "logs", "-namespace=staging", "-stdout", "-job", "twin")
    assert logs.strip() == "staging"
    one_node.nomad("namespace", "delete", "staging", exits=(1,))
    one_node.nomad("job", "stop", "-namespace=staging", "-purge", "twin")
    assert len(one_node.running("twin")) == 1
    assert not one_node.get("/v1/job/twin")["Stop"]


def test_a_job_runs_only_in_its_node_pool(one_node):
    def pooled(pool):
        return block('job "pooled"', group("g"), type="batch", node_pool=pool)

    assert "gpu" in run(one_node, pooled("gpu"), exits=(1,))
    one_node.nomad("node", "pool", "apply", "-", stdin=block('node_pool "gpu"', description="big"))
    assert re.search(r"gpu +big", one_node.nomad("node", "pool", "list"))
    assert "n1" in one_node.nomad("node", "pool", "nodes", "default")
    run(one_node, pooled("gpu"), exits=(2,))
    assert one_node.allocations("pooled") == []
    assert "pooled" in one_node.nomad("node", "pool", "jobs", "gpu")
    run(one_node, pooled("all"))
    assert nodes(runs(one_node, "pooled", 1)) == ["n1"]


def test_history_shows_what_changed_and_revert_brings_the_old_version_back(one_node):
    for release in (17, 42):
        run(one_node, job("regret", update(), release=release, script=f"echo $RELEASE; {FOREVER}"))
    assert re.search(r'RELEASE.*"17" => "42"', one_node.nomad("job", "history", "-p", "regret"))
    one_node.nomad("job", "revert", "regret", "0")
    [allocation] = runs(one_node, "regret", 1, JobVersion=2)
    assert prints(one_node, allocation, "\n") == "17\n"
    versions = as_json(one_node, "job", "history", "-json", "regret")
    assert [each["Version"] for each in versions] == [2, 1, 0]


def test_inspect_returns_the_source_and_json_that_runs_again_unchanged(one_node):
    hcl = "# owned by ops\n" + job("mirror", update())
    run(one_node, hcl)
    assert one_node.nomad("job", "inspect", "-hcl", "mirror").strip() == hcl
    exported = one_node.nomad("job", "inspect", "mirror")
    assert json.loads(exported)["Job"]["TaskGroups"][0]["Tasks"][0]["KillTimeout"] == 10**9
    run(one_node, exported, "-json")
    assert one_node.get("/v1/job/mirror")["Version"] == 0


def test_alloc_signal_reaches_the_task_restart_keeps_the_allocation_stop_replaces_it(one_node):
    script = f"trap 'echo poked' USR1; {LISTEN}"
    first = start(one_node, "patient", job("patient", update(), script=script))
    prints(one_node, first, "listening")
    one_node.nomad("alloc", "signal", "-s", "SIGUSR1", first["ID"][:8])
    prints(one_node, first, "poked")
    one_node.nomad("alloc", "restart", first["ID"][:8])
    prints(one_node, first, "listening\npoked\nlistening\n")
    assert ids(runs(one_node, "patient", 1)) == {first["ID"]}
    one_node.nomad("alloc", "stop", first["ID"][:8])
    assert ended(one_node, "patient")["ID"] == first["ID"]
    [second] = runs(one_node, "patient", 1)
    assert one_node.get(f"/v1/allocation/{second['ID']}")["PreviousAllocation"] == first["ID"]


def test_alloc_exec_runs_in_the_tasks_environment_with_stdin_and_an_exit_code(one_node):
    allocation = start(one_node, "host", job("host", release=42))
    script = "echo $RELEASE; tr a-z A-Z; echo warning >&2; exit 5"
    command = ("alloc", "exec", "-t=false", allocation["ID"][:8], "/bin/sh", "-c", script)
    assert one_node.nomad(*command, stdin="shout\n", exits=(5,)) == "42\nSHOUT\nwarning\n"


def test_alloc_fs_lists_and_reads_files_but_not_secrets(one_node):
    script = f"seq 3 > local/report; echo hush > secrets/key; echo written; {FOREVER}"
    allocation = start(one_node, "files", job("files", script=script))
    prints(one_node, allocation, "written")
    short = allocation["ID"][:8]
    assert {"alloc/", "main/"} <= set(one_node.nomad("alloc", "fs", short).split())
    assert "report" in one_node.nomad("alloc", "fs", short, "main/local")
    assert one_node.nomad("alloc", "fs", short, "main/local/report").split() == ["1", "2", "3"]
    assert "6 B" in one_node.nomad("alloc", "fs", "-stat", short, "main/local/report")
    assert "hush" not in one_node.nomad("alloc", "fs", short, "main/secrets/key", exits=(0, 1))


def test_setting_node_meta_lets_a_waiting_job_start(one_node):
    node = one_node.nodes["n1"].id
    run(one_node, job("picky", constraint("${meta.disk}", "=", "ssd"), type="batch"), exits=(2,))
    one_node.nomad("node", "meta", "apply", "-node-id", node, "disk=ssd")
    read = ("node", "meta", "read", "-json", "-node-id", node)
    assert as_json(one_node, *read)["Meta"]["disk"] == "ssd"
    assert nodes(runs(one_node, "picky", 1)) == ["n1"]
    one_node.nomad("node", "meta", "apply", "-node-id", node, "-unset", "disk")
    assert "disk" not in as_json(one_node, *read)["Meta"]


def test_system_gc_removes_finished_jobs_and_their_files_and_spares_running_ones(one_node):
    kept = start(one_node, "kept", job("kept"))
    one_node.submit(job("litter", type="batch", script="echo $NOMAD_TASK_DIR"))
    litter = ended(one_node, "litter")
    directory = Path(prints(one_node, litter, "\n").strip())
    assert directory.exists()

    def collected():
        one_node.nomad("system", "gc")
        return "litter" not in ids(one_node.get("/v1/jobs"))

    wait(collected, "the finished job to go", every=1)
    wait(lambda: not directory.exists(), "its files to go")
    assert litter["ID"] not in ids(one_node.get("/v1/allocations"))
    assert ids(one_node.running("kept")) == {kept["ID"]}
