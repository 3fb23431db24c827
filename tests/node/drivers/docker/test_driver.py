"""The process in a container: what it runs, as whom, and under which limits."""

import asyncio
import os
import signal
from pathlib import Path

import psutil
import pytest

from roost.keeper import wire
from roost.model.job import Resources
from roost.model.record import SECOND
from roost.node.tasks.task_exec import run_in_task
from roost.node.tasks.usage import task_usage
from tests.images import PROGRAMS
from tests.node.samples import NODE, alive, until

pytestmark = pytest.mark.needs_root("runc crun", *PROGRAMS)

DOCKERS_CAPABILITIES = "00000000a80425fb"
STATUS = "awk '/^(CapEff|CapBnd|NoNewPrivs|Seccomp):/ {print $2}' /proc/self/status"
WAIT = "touch /local/up; while :; do sleep 0.01; done"


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({}, "entry usual"),
        ({"args": ["a", 1]}, "entry a 1"),
        ({"command": "c", "args": ["${NOMAD_TASK_NAME}"]}, "entry c main"),
        ({"entrypoint": ["/entry"]}, "entry "),
        ({"entrypoint": [""], "command": "echo", "args": ["bare"]}, "bare"),
    ],
)
def test_a_command_replaces_the_images_and_an_entrypoint_replaces_both(containers, config, said):
    assert containers.output(image="app", config=config) == [said]


def test_a_container_is_process_1_with_its_images_user_folder_and_variables(containers):
    script = (
        "echo $$; id; pwd; echo $FLAVOUR $KEPT $HOME $ROOST_REPLICA $NOMAD_TASK_DIR $OF_THE_AGENT"
    )
    assert containers.output(script, image="app", env={"FLAVOUR": "job"}) == [
        "1",
        "uid=1000(app) gid=1000(app) groups=50(staff),1000(app)",
        "/srv",
        "job image /home/app 1 /local",
    ]


def test_the_job_may_name_another_user_groups_and_folder(containers):
    config = {"work_dir": "/new/place", "group_add": ["staff", "77"]}
    output = containers.output("id -u; id -G; pwd", image="app", user="4242:app", config=config)
    assert output == ["4242", "1000 50 77", "/new/place"]


def test_what_cannot_run_fails_in_plain_words(containers):
    assert containers.finish("true", user="nonesuch").reason == 'The image has no user "nonesuch"'
    assert "nothing to run" in containers.finish(config={"entrypoint": [""]}).reason
    assert "nonesuch" in containers.finish(config={"command": "nonesuch"}).reason
    assert containers.leftovers() == []
    failed = containers.finish("true", config={"pids_limit": "${NOMAD_TASK_NAME}"})
    assert failed.reason.startswith('The config.pids_limit is "main"; it must be a whole number')


def test_a_container_has_dockers_capabilities_and_a_filter(containers):
    script = f"{STATUS}; unshare --user true || echo refused"
    expected = [DOCKERS_CAPABILITIES, DOCKERS_CAPABILITIES, "0", "2", "refused"]
    assert containers.output(script) == expected
    config = {"cap_drop": ["ALL"], "cap_add": ["CHOWN"], "security_opt": ["no-new-privileges"]}
    assert containers.output(STATUS, user="app", config=config) == ["0" * 16, f"{1:016}", "1", "2"]


@pytest.mark.parametrize(
    ("config", "flag"),
    [
        ({"privileged": True}, "--allow-privileged"),
        ({"security_opt": ["seccomp=unconfined"]}, "--allow-privileged"),
        ({"cap_add": ["NET_ADMIN"]}, "--allow-capability net_admin"),
        ({"pid_mode": "host"}, "--allow-host-namespaces"),
        ({"devices": [{"host_path": "/dev/zero"}]}, "--allow-device /dev/zero"),
        ({"volumes": ["/${NOMAD_TASK_NAME}:/x:ro"]}, "--allow-host-path /main:ro"),
    ],
)
def test_a_node_refuses_what_its_operator_has_not_allowed(containers, config, flag):
    reason = containers.finish("true", config=config).reason
    assert reason == f"The task needs a node that was started with {flag}"


def test_an_allowed_capability_brings_its_system_calls(containers):
    containers.allow(capabilities=("sys_admin",))
    script = "hostname other; hostname"
    assert containers.output(script, config={"cap_add": ["sys_admin"]}) == ["other"]


def test_a_privileged_container_has_every_capability_and_no_filter(containers):
    containers.allow(privileged=True)
    ours = Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0]
    output = containers.output(f"{STATUS}; ls /dev", config={"privileged": True})
    assert output[:3] == [ours, ours, "0"]
    assert "seccomp" not in containers.spec["linux"]
    assert {each.name for each in Path("/dev").iterdir() if each.is_block_device()} <= set(output)


def test_an_allowed_device_appears_where_it_is_asked_for(containers):
    containers.allow(devices=("/dev/zero",))
    config = {"devices": [{"host_path": "/dev/zero", "container_path": "/dev/source"}]}
    assert containers.output("head -c 3 /dev/source | wc -c", config=config) == ["3"]
    config = {"devices": ["/dev/zero/none"]}
    assert "has no device" in containers.finish("true", config=config).reason


def test_a_container_may_share_the_nodes_processes(containers):
    containers.allow(host_namespaces=True)
    script = f"readlink /proc/self/ns/pid; test -e /proc/{os.getpid()}"
    output = containers.output(script, config={"pid_mode": "host"})
    assert output == [str(Path("/proc/self/ns/pid").readlink())]


def test_limits_reach_the_kernel(containers):
    config = {
        "ulimit": [{"nofile": "100:200"}],
        "sysctl": [{"net.core.somaxconn": 77}],
        "shm_size": "8m",
        "pids_limit": 30,
        "cpus": 0.5,
        "oom_score_adj": 300,
    }
    script = """
        ulimit -Sn; ulimit -Hn; cat /proc/sys/net/core/somaxconn /proc/self/oom_score_adj
        df -k /dev/shm | awk 'NR == 2 {print $2}'; cd /sys/fs/cgroup
        cat pids/pids.max cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes ||
        cut -d ' ' -f 1 pids.max cpu.max memory.max
    """
    resources = Resources(memory_mb=20, memory_max_mb=40)
    output = containers.output(script, config=config, resources=resources)
    assert output == ["100", "200", "77", "300", "8192", "30", "50000", str(40 * 2**20)]


def test_a_hard_limit_is_the_tasks_share_of_the_nodes_processors(containers):
    resources = Resources(cpu=NODE.capacity.cpu_mhz // 2)
    start = containers.prepare(config={"cpu_hard_limit": True}, resources=resources)
    quota = start.container["linux"]["resources"]["cpu"]["quota"]
    assert quota == 50_000 * len(os.sched_getaffinity(0))


def test_running_out_of_memory_is_reported(containers):
    end = containers.finish("exec tail /dev/zero", resources=Resources(memory_mb=20))
    assert (end.exit_code, end.out_of_memory) == (137, True)


def test_the_stop_signal_goes_to_the_main_process_alone(containers):
    child = f"(trap 'echo child' TERM; {WAIT}) &"
    containers.start(f"trap 'sleep 0.1; exit 5' TERM; {child} wait")
    until((containers.folders.local / "up").exists)
    containers.keeper.send(wire.Stop(containers.run, signal.SIGTERM, 3600 * SECOND))
    assert (containers.end().exit_code, containers.log("stdout")) == (5, [])


def test_under_an_init_a_program_needs_no_handler_to_be_stopped(containers):
    containers.start("exec sleep 1000", config={"init": True})
    containers.keeper.send(wire.Stop(containers.run, signal.SIGTERM, 3600 * SECOND))
    assert containers.end().signal == signal.SIGTERM


def test_an_interactive_container_waits_for_input(containers):
    script = "timeout 0.2 cat && echo ended || echo waited"
    assert containers.output(script) == ["ended"]
    assert containers.output(script, config={"interactive": True}) == ["waited"]


def test_all_that_is_written_to_a_terminal_reaches_the_log(containers):
    output = containers.output("test -t 1; echo $TERM >&2; seq 3000", config={"tty": True})
    assert output == ["xterm", *map(str, range(1, 3001))]
    assert not any(alive(each.pid) for each in psutil.Process(containers.keeper.pid).children())


def test_a_running_container_takes_commands_and_signals_and_is_measured(containers):
    status = containers.start(f"trap 'exit 7' HUP; {WAIT}", image="app", config={"tty": True})
    argv = ["sh", "-c", f"id -un; pwd; echo $KEPT; cat /data/seed; {STATUS} | tail -n 1; exit 3"]
    outcome = asyncio.run(run_in_task(containers.data_dir, containers.run, argv, 60 * SECOND))
    assert outcome == (3, "app\n/srv\nimage\nfrom the image\n2\n")
    assert task_usage({"main": status.pid})[0].rss_bytes > 0
    until((containers.folders.local / "up").exists)
    containers.keeper.send(wire.Signal(containers.run, signal.SIGHUP))
    assert containers.end().exit_code == 7


def test_each_network_mode_has_its_namespace_and_its_names(containers, sandbox):
    script = "readlink /proc/self/ns/net; hostname"
    ours, shared = Path("/proc/self/ns/net").readlink(), sandbox.netns.readlink()
    assert containers.output(script, sandbox=sandbox) == [str(shared), "box"]
    output = containers.output(script, config={"network_mode": "host"})
    assert output == [str(ours), os.uname().nodename]
    script = "awk 'NR > 2 {print $1}' /proc/net/dev | grep -v 'tun\\|sit\\|gre'; hostname -i"
    assert containers.output(script, config={"network_mode": "none"}) == ["lo:", "127.0.1.1"]


def test_a_container_has_its_own_names_and_resolvers(containers, sandbox):
    config = {
        "hostname": "db.example",
        "dns_servers": ["127.0.0.53"],
        "dns_search_domains": ["a", "b"],
        "extra_hosts": ["peer:10.9.0.7", "node:host-gateway"],
    }
    script = "cd /etc; cat hostname hosts resolv.conf; cat /proc/sys/net/ipv4/ip_unprivileged_*"
    assert containers.output(script, sandbox=sandbox, config=config) == [
        *("db.example", "10.9.0.2 box", "10.9.0.7 peer", f"{NODE.address} node"),
        *("10.9.0.2 db.example db", "nameserver 127.0.0.53", "search a b", "0"),
    ]
