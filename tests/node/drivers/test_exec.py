import pwd
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from roost.model.job import Resources
from roost.node.drivers.cgroups import Cgroups
from roost.node.drivers.limits import MAX_PROCESSES
from roost.node.tasks.usage import task_usage
from tests.node.samples import shell_job, until

HOG = "head -c 200000000 /dev/zero | tail"  # One endless line, which `tail` keeps.


def namespace(kind):
    return str(Path(f"/proc/self/ns/{kind}").readlink())


def status_of(tasks, *names, **settings):
    fields = dict(line.split(":", 1) for line in tasks.output("cat /proc/self/status", **settings))
    return [fields[name].strip() for name in names]


def test_a_task_runs_as_nobody_or_as_its_user(tasks):
    nobody = pwd.getpwnam("nobody")
    assert tasks.output("id -u; id -G") == [str(nobody.pw_uid), str(nobody.pw_gid)]
    assert tasks.output("id -un; echo $USER > /dev/stdout", user="daemon") == ["daemon"] * 2


@pytest.mark.parametrize(
    ("user", "config", "mask"),
    [
        ("", {}, 0x400),
        ("", {"cap_drop": ["ALL"], "cap_add": ["CAP_CHOWN"]}, 0x1),
        ("root", {}, 0xA80405FB),
        ("root", {"cap_drop": ["chown", "net_raw"]}, 0xA80405FA),
    ],
)
def test_a_task_has_its_capabilities_and_can_gain_none(tasks, user, config, mask):
    found = status_of(tasks, "CapEff", "CapBnd", "NoNewPrivs", user=user, config=config)
    assert [int(each, 16) for each in found] == [mask, mask, 1]


def test_namespaces_are_its_own_but_for_the_network_and_those_it_asks_to_share(tasks):
    def shared(**config):
        kinds = ["mnt", "pid", "ipc", "net"]
        found = tasks.output(f"cd /proc/self/ns; readlink {' '.join(kinds)}", config=config)
        return [kind for kind in kinds if namespace(kind) in found]

    assert shared() == ["net"]
    assert shared(pid_mode="host") == ["pid", "net"]
    assert shared(ipc_mode="host") == ["ipc", "net"]


def test_it_sees_no_process_but_its_own(tasks):
    tasks.start()
    assert tasks.output("exec cat /proc/[0-9]*/comm") == ["cat"]


def test_it_has_nomads_folders_and_none_of_the_agents_variables(tasks):
    env = dict(
        line.split("=", 1)
        for line in tasks.output(config={"command": "env", "args": []}, env={"a.b-c": "x"})
    )
    places = [env[f"NOMAD_{name}_DIR"] for name in ("ALLOC", "TASK", "SECRETS")]
    assert places == ["/alloc", "/local", "/secrets"]
    assert "a.b-c" in env
    assert "OF_THE_AGENT" not in env
    assert str(tasks.keeper.home) not in str(env)

    assert tasks.output("pwd; touch /alloc/data/x local/x /secrets/x /tmp/x") == ["/"]
    folders = tasks.folders
    for folder in (folders.shared / "data", folders.local, folders.secrets, folders.tmp):
        assert (folder / "x").exists()


def test_not_even_root_can_write_to_the_system_or_see_the_data_folder(tasks):
    script = f"""
        for each in / /etc /etc/hosts /usr /bin /sys/fs/cgroup /sys/fs/cgroup/* /proc/sys/*; do
          if test -w $each; then echo $each; fi
        done
        if test -e {tasks.keeper.home}; then echo seen; fi
        cat /proc/1/mountinfo 2>/dev/null; true"""
    assert tasks.output(script, user="root") == []


def test_a_command_is_sought_in_local_first_and_starts_in_its_work_dir(tasks):
    tasks.output("printf '#!/bin/sh\\necho $(pwd) $1' > /local/env; chmod +x /local/env")
    for command in ("env", "local/env", "${NOMAD_TASK_DIR}/env"):
        config = {"command": command, "args": ["${meta.rack}"], "work_dir": "${NOMAD_ALLOC_DIR}"}
        assert tasks.output(config=config) == ["/alloc r1"]


def test_a_sandbox_gives_its_network_and_names(tasks, sandbox):
    script = "readlink /proc/self/ns/net; uname -n; cat /etc/resolv.conf /etc/hosts"
    network = str(sandbox.netns.readlink())
    expected = [network, "box", "nameserver 127.0.0.11", "10.9.0.2 box"]
    assert tasks.output(script, sandbox=sandbox) == expected
    assert tasks.output("uname -n") == [socket.gethostname()]


def test_a_task_whose_namespace_is_gone_does_not_start(tasks, sandbox, tmp_path):
    assert "gone" in tasks.finish("true", sandbox=replace(sandbox, netns=tmp_path / "gone")).reason


def test_its_limits_are_in_its_cgroup(tasks):
    tasks.start(resources=Resources(cpu=2048, memory_mb=64))
    cgroups = Cgroups()

    def read(controller, v1, v2):
        folder = cgroups.hierarchy(controller) / "roost" / tasks.cgroup
        return (folder / (v2 if cgroups.v2 else v1)).read_text().split()[0]

    assert read("memory", "memory.limit_in_bytes", "memory.max") == str(64 * 2**20)
    assert read("pids", "pids.max", "pids.max") == str(MAX_PROCESSES)
    assert read("cpu", "cpu.cfs_quota_us", "cpu.max") in ("-1", "max")
    # Runtimes differ in how they turn shares into a weight.
    assert read("cpu", "cpu.shares", "cpu.weight") in (("79", "174") if cgroups.v2 else ("2048",))


def test_a_task_that_dies_of_its_memory_limit_is_reported_so(tasks):
    small = Resources(memory_mb=32)
    end = tasks.finish(config={"command": "tail", "args": ["/dev/zero"]}, resources=small)
    assert (end.out_of_memory, end.exit_code, end.signal) == (True, 137, 9)
    assert tasks.finish(HOG, resources=small).out_of_memory
    assert not tasks.finish(f"{HOG}; true", resources=small).out_of_memory
    assert not tasks.finish("kill -9 $$").out_of_memory


def test_usage_counts_processes_that_have_left_their_parent(tasks):
    pid = tasks.start("(sh -c 'while :; do :; done' &); exec sleep 60").pid
    usage = until(lambda: [each for each in task_usage({"main": pid}) if each.cpu_percent > 5])
    assert usage[0].rss_bytes > 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"user": "nonesuch"}, 'no user "nonesuch"'),
        ({"config": {"cap_add": ["sys_admin"]}}, 'cannot have "sys_admin"'),
        ({"config": {"cap_add": ["all", "net_raw"]}}, 'cannot have "net_raw"'),
        ({"config": {"cap_drop": ["chwon"]}}, "no capability"),
        ({"config": {"pid_mode": "shared"}}, '"private" or "host"'),
        ({"config": {"image": "redis"}}, 'no setting "image"'),
        ({"config": {"command": "nonesuch"}}, "nonesuch"),
        ({"config": {"command": "/etc/passwd"}}, "denied"),
    ],
)
def test_a_task_that_cannot_start_is_told_why(tasks, settings, words):
    failure = tasks.finish(**settings)
    assert words in failure.reason
    assert not failure.transient


def test_a_link_in_the_place_of_a_tasks_folder_is_not_mounted(tasks, tmp_path):
    tasks.output("true")
    tasks.folders.local.rmdir()
    tasks.folders.local.symlink_to(tmp_path)
    assert "a link" in tasks.finish("true").reason


@pytest.mark.usefixtures("tasks")
def test_a_task_outlives_its_agent_which_then_reports_its_lack_of_memory(agent, server):
    agent.start()
    script = "until [ -e /local/gate ]; do sleep 0.01; done; exec tail /dev/zero"
    server.assign(shell_job(script, driver="exec", resources=Resources(memory_mb=32)))
    server.sees("running")
    agent.kill()
    agent.start()
    (agent.data_dir / "alloc/a/main/local/gate").touch()
    events = server.sees("failed").events
    assert [each.type for each in events].count("Started") == 1
    (ended,) = (each for each in events if each.type == "Terminated")
    assert (ended.exit_code, "OOM Killed" in ended.message) == (137, True)
