"""`job run` tells the truth, in its words and in its exit status."""

import json
import re
import signal

import pytest

from tests.conformance.cluster import wait
from tests.conformance.everyday import HTTP_PORT, WEB, address, fetch
from tests.conformance.jobs import (
    NO_RESCHEDULE,
    NO_RESTART,
    block,
    constraint,
    deployment,
    group,
    healthy,
    ids,
    job,
    runs,
    update,
)

NO_DEPLOYMENT = update(max_parallel=0)
NEVER_HEALTHY = update(min_healthy_time="4m")
DEADLINES = {"healthy_deadline": "2s", "progress_deadline": "3s"}
COMPLAINS = "seq 20 >&2; echo 'no [bold]database[/bold]' >&2; exit 3"


def saved(folder, hcl):
    path = folder / "job.nomad.hcl"
    path.write_text(hcl)
    return path


def test_it_waits_until_the_job_is_healthy_and_prints_its_addresses(roost, one_node):
    printed = roost.run(job("web", HTTP_PORT, update(), count=2, script=WEB)).out
    allocations = one_node.running("web")
    assert [healthy(each) for each in allocations] == [True, True]
    for allocation in allocations:
        url = f"http://{address(one_node, allocation)}"
        assert url in printed
        assert wait(lambda url=url: fetch(url), "the page").strip() == allocation["ID"]


def test_an_update_returns_when_only_the_new_version_runs(roost, one_node):
    roost.run(job("rolling", update(), count=2))
    roost.run(job("rolling", update(), count=2, release=2))
    assert [each["JobVersion"] for each in one_node.running("rolling")] == [1, 1]


def test_an_unchanged_job_succeeds_and_changes_nothing(roost, one_node):
    roost.run(job("same", update()))
    before = ids(one_node.allocations("same"))
    assert "is running, with 1 allocation." in roost.run(job("same", update())).out
    assert ids(one_node.allocations("same")) == before


def test_an_unchanged_job_that_has_broken_since_it_deployed_fails(roost, one_node, tmp_path):
    script = f"until [ -e {tmp_path}/break ]; do sleep 0.1; done; exit 1"
    hcl = job("rotten", update(), NO_RESTART, NO_RESCHEDULE, script=script)
    roost.run(hcl)
    (tmp_path / "break").touch()
    wait(lambda: one_node.allocations("rotten", ClientStatus="failed"), "the failure")
    assert "failed in 1 of 1 allocation" in roost.run(hcl, exits=1).err


def test_a_job_without_a_deployment_succeeds_when_it_runs(roost, one_node):
    roost.run(job("plain", NO_DEPLOYMENT, count=2))
    assert len(one_node.running("plain")) == 2


def test_a_job_of_no_allocations_succeeds(roost):
    assert "with 0 allocations" in roost.run(job("none", count=0)).out


def test_a_batch_job_succeeds_when_it_is_complete_and_again_unchanged(roost, one_node):
    hcl = job("sums", type="batch", count=2, script="sleep 0.5")
    for _ in range(2):
        assert "is complete" in roost.run(hcl).out
        assert [each["ClientStatus"] for each in one_node.allocations("sums")] == ["complete"] * 2


def test_a_batch_job_larger_than_the_cluster_runs_in_waves(roost, one_node):
    roost.run(job("waves", type="batch", count=3, memory=9000, script="sleep 0.3"))
    assert len(one_node.allocations("waves", ClientStatus="complete")) == 3


def test_a_batch_job_that_works_when_rescheduled_succeeds(roost, tmp_path):
    retry = block("reschedule", attempts=1, interval="1h", delay="5s", unlimited=False)
    script = f"[ -e {tmp_path}/tried ] || {{ touch {tmp_path}/tried; exit 1; }}"
    assert (
        "is complete" in roost.run(job("retry", NO_RESTART, retry, type="batch", script=script)).out
    )


@pytest.mark.parametrize("kind", ["batch", "service"])
def test_a_failure_shows_the_tasks_last_event_and_the_end_of_its_stderr(roost, kind):
    policy = [update(**DEADLINES)] if kind == "service" else []
    hcl = job(f"bad-{kind}", *policy, NO_RESTART, NO_RESCHEDULE, type=kind, script=COMPLAINS)
    report = roost.run(hcl, exits=1).err
    assert re.search(r"Terminated: .*3", report)
    assert "  20\n  no [bold]database[/bold]\n`roost why bad-" in report
    assert "  11\n" not in report


def test_a_missing_program_is_named(roost):
    hcl = job("typo", NO_RESTART, NO_RESCHEDULE, type="batch").replace("/bin/sh", "/bin/nonesuch")
    assert "nonesuch" in roost.run(hcl, exits=1).err


def test_a_reverted_update_fails_though_the_old_version_runs(roost):
    policy = update(auto_revert=True, **DEADLINES)
    roost.run(job("revert", policy, NO_RESTART))
    assert (
        "did not deploy"
        in roost.run(job("revert", policy, NO_RESTART, script="exit 1"), exits=1).err
    )


@pytest.mark.parametrize(
    ("hcl", "reason"),
    [
        (job("glutton", memory=999999), "999999 MB"),
        (
            job("picky", constraint("${meta.rack}", "=", "r9")),
            "${meta.rack} = r9",
        ),
        (job("abroad", datacenters=("dc9",)), "datacenter dc9"),
        (job("boxed", driver="qemu"), "driver qemu"),
    ],
    ids=["memory", "constraint", "datacenter", "driver"],
)
def test_a_job_without_a_place_exits_2_and_says_why_each_time(roost, hcl, reason):
    assert reason in roost.run(hcl, exits=2).err
    assert reason in roost.run(hcl, exits=2).err


def test_a_job_that_fits_in_part_exits_2(roost, one_node):
    report = roost.run(job("half", update(), count=3, cpu=12000), exits=2).err
    assert "slots 1-2" in report
    assert "`roost why half`" in report
    assert len(one_node.running("half")) == 1


def test_canaries_that_wait_for_promotion_exit_3(roost, one_node):
    roost.run(job("canary", update(canary=1)))
    report = roost.run(job("canary", update(canary=1), release=2), exits=3).err
    assert (
        f"roost deployment promote {deployment(one_node, 'canary', 1, 'running')['ID'][:8]}"
        in report
    )


def test_canaries_that_promote_themselves_are_waited_for(roost, one_node):
    for release in (1, 2):
        roost.run(job("auto", update(canary=1, auto_promote=True), count=2, release=release))
    assert [each["JobVersion"] for each in one_node.running("auto")] == [1, 1]


def test_a_version_that_is_superseded_fails(roost, tmp_path):
    with roost.background("job", "run", saved(tmp_path, job("race", NEVER_HEALTHY))) as first:
        first.prints("1 running")
        roost.run(job("race", update(), release=2))
        first.exits(1)
    assert "superseded by version 1" in first.printed


def test_a_job_that_is_purged_meanwhile_fails(roost, one_node, tmp_path):
    with roost.background("job", "run", saved(tmp_path, job("gone", NEVER_HEALTHY))) as run:
        run.prints("1 running")
        one_node.delete("/v1/job/gone?purge=true")
        run.exits(1)
    assert "was purged" in run.printed


def test_ctrl_c_ends_the_watching_in_silence_and_leaves_the_job(roost, one_node, tmp_path):
    with roost.background("job", "run", saved(tmp_path, job("left", NEVER_HEALTHY))) as run:
        said = run.prints("1 running").string
        run.process.send_signal(signal.SIGINT)
        run.exits(130)
    assert run.printed.strip() == said.strip()
    runs(one_node, "left", 1)


def test_it_outlasts_a_restart_of_the_server(terminal, cluster, tmp_path):
    cluster.add_node("n1")
    roost = terminal.with_env(ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token)
    script = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    path = saved(tmp_path, job("patient", type="batch", script=script))
    with roost.background("job", "run", path) as run:
        run.prints("1 running")
        cluster.server.kill()
        run.prints("trying again")
        cluster.server.start()
        (tmp_path / "go").touch()
        run.exits(0)


def test_detach_does_not_wait(roost, one_node):
    roost.run(job("detached", NEVER_HEALTHY), "--detach")
    deployment(one_node, "detached", 0, "running")


def test_json_leaves_stdout_to_the_result(roost, one_node):
    result = json.loads(roost.run(job("script", HTTP_PORT, update()), "--json").out)
    [allocation] = one_node.running("script")
    assert (result["JobID"], result["Version"], result["Outcome"]) == ("script", 0, "succeeded")
    assert [each["Address"] for each in result["Addresses"]] == [
        f"http://{address(one_node, allocation)}"
    ]


def test_the_server_keeps_the_file_as_it_was_written(roost, one_node):
    hcl = 'variable "unused" {}\n' + job("kept", count=0)
    roost.run(hcl, "--var", "unused=1")
    submission = one_node.get("/v1/job/kept/submission?version=0")
    assert (submission["Source"], submission["VariableFlags"]) == (hcl, {"unused": "1"})


def test_the_server_keeps_a_variable_file_as_text_however_it_was_saved(roost, one_node):
    (roost.home / "values.hcl").write_bytes('town = "Orléans"\r\n'.encode("utf-16"))
    roost.run('variable "town" {}\n' + job("saved", count=0), "--var-file", "values.hcl")
    assert one_node.get("/v1/job/saved/submission?version=0")["Variables"] == 'town = "Orléans"\n'


def test_a_terminal_gets_a_live_display_in_which_names_stay_text(roost, tmp_path):
    hcl = job("[red]live", update()).replace('group "g"', 'group "[blink]g"')
    status, screen = roost.on_screen("job", "run", saved(tmp_path, hcl))
    assert status == 0
    assert "[red]live.[blink]g[0]" in screen
    assert "━" in screen


def in_stages(name, script):
    """A batch job whose second group waits for its first, which runs `script`."""
    first = group("first", NO_RESTART, NO_RESCHEDULE, script=script)
    after = block(f'depends_on "{name}"', group="first", condition="completed")
    return block(f'job "{name}"', first, group("second", after, script="true"), type="batch")


def test_it_waits_for_groups_that_depend_on_each_other(roost):
    assert "is complete, with 2 allocations." in roost.run(in_stages("stages", "sleep 0.5")).out


def test_it_does_not_wait_for_ever_behind_a_group_that_failed(roost):
    printed = roost.run(in_stages("stuck", "exit 1"), exits=2)
    assert "has a group that waits for another" in printed.err
    assert "waiting for stuck" not in printed.out
