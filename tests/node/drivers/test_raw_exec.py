import signal
from dataclasses import replace
from pathlib import Path

from roost.keeper import wire
from roost.model.job import VolumeMount


def test_a_sandbox_changes_the_network_and_its_two_files_and_nothing_else(tasks, sandbox):
    before = Path("/etc/hosts").read_text()
    script = "readlink /proc/self/ns/net /proc/self/ns/pid; cat /etc/resolv.conf /etc/hosts"
    assert tasks.output(script, driver="raw_exec", sandbox=sandbox) == [
        str(sandbox.netns.readlink()),
        str(Path("/proc/self/ns/pid").readlink()),
        "nameserver 127.0.0.11",
        "10.9.0.2 box",
    ]
    assert Path("/etc/hosts").read_text() == before


def test_another_users_task_in_a_sandbox_takes_its_kill_signal(tasks, sandbox):
    prepared = tasks.prepare(driver="raw_exec", sandbox=sandbox, user="daemon")
    tasks.keeper.send(prepared)
    pid = tasks.keeper.reaches("running", run=tasks.run).pid
    assert sandbox.netns.samefile(f"/proc/{pid}/ns/net")
    tasks.keeper.send(wire.Stop(tasks.run, signal.SIGTERM, 60 * 10**9))
    assert tasks.end().signal == signal.SIGTERM


def test_a_task_whose_namespace_is_gone_does_not_run_on_the_nodes_network(tasks, sandbox, tmp_path):
    gone = replace(sandbox, netns=tmp_path / "gone")
    assert "network namespace" in tasks.finish("echo ran", driver="raw_exec", sandbox=gone).reason
    assert tasks.log("stdout") == []


def test_it_cannot_mount_a_volume(tasks):
    mounts = (VolumeMount(volume="v", destination="/v"),)
    assert "a container can mount" in tasks.finish(driver="raw_exec", volume_mounts=mounts).reason


def test_denied_variables_are_left_out(tasks):
    script = "echo $OF_THE_AGENT/$NOMAD_JOB_ID/$NOMAD_DC"
    config = {"denied_envvars": ["OF_THE_AGENT", "NOMAD_JOB_*"]}
    assert tasks.output(script, driver="raw_exec", config=config) == ["//dc1"]
