"""Follows the guide "Set up a cluster" on two virtual machines, and does to them what life does.

`make machine` runs these in order, and each starts from what the last one left. The test itself is
the outside world: it has the registry, and it calls the machines' ports.
"""

import json
import re
import socket
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.conformance.cluster import check_isolation, wait
from tests.images import Registry, busybox_image
from tests.machine import guide
from tests.machine.guests import PATIENCE_S, Guest, make_bridge
from tests.machine.image import OUTSIDE, REGISTRY_PORT, USER

TOKEN = re.compile(r"roost-join-\S+")
TASKS = "pgrep -x httpd | xargs"
ENABLE_UFW = "sudo ufw allow 22/tcp; sudo ufw --force enable"
# An emulated machine can be silent for longer than a real one may.
BE_PATIENT = """
printf '%s\\n' 'heartbeat-timeout = "90s"' 'leader-timeout = "30s"' |
  sudo install -D -m 644 /dev/stdin /etc/roost/server.toml
"""
# All that Roost could leave on a machine.
TRACES = """
sudo sh -c 'ls -d /etc/roost /var/lib/roost /etc/sysusers.d/roost* /sys/fs/cgroup/roost \
  /etc/systemd/system/roost* /etc/systemd/system/*/roost* /run/systemd/system/roost* 2>/dev/null
  getent passwd roost; nft list tables | grep roost; iptables -S | grep -e roost -e "dport 464"
  systemctl list-units --all --no-legend "roost*"
  ip -brief link | grep -v -e ^lo -e ^en; pgrep -a "httpd|roost"; pgrep -af "roost[.]"; true'
"""


@pytest.fixture(scope="module")
def guests():
    check_isolation()
    make_bridge()
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,  # Short, for ssh's sockets.
        closing(Guest("first", Path(folder))) as first,
        closing(Guest("second", Path(folder))) as second,
        Registry(Path(folder, "registry"), host=OUTSIDE, port=REGISTRY_PORT) as registry,
    ):
        registry.push("library/busybox:1.36", busybox_image())
        together(first.await_boot, second.await_boot)
        together(lambda: first(ENABLE_UFW), lambda: second(ENABLE_UFW))
        yield first, second


@pytest.fixture(scope="module")
def first(guests):
    return guests[0]


@pytest.fixture(scope="module")
def second(guests):
    return guests[1]


@pytest.fixture(scope="module")
def lines():
    """The commands for the next machine that `roost install` printed: a node's, and a server's."""
    return []


def together(*calls):
    """Each machine has a processor of its own."""
    with ThreadPoolExecutor() as pool:
        return [each.result() for each in [pool.submit(call) for call in calls]]


def page_at(guest):
    try:
        with urllib.request.urlopen(f"http://{guest.address}:8080", timeout=5) as answer:
            return answer.read()
    except OSError:
        return None


def await_page(guest):
    wait(lambda: page_at(guest), f"a page from {guest.name}", PATIENCE_S, 1)


def takes_connections(guest, port):
    with socket.socket() as probe:
        probe.settimeout(3)
        return probe.connect_ex((guest.address, port)) == 0


def refused(guest, command, reason):
    [sentence] = guest(command, exits=1).splitlines()[-1:]
    assert sentence.startswith("Error: ")
    assert reason in sentence


def test_the_machines_are_what_users_have(first):
    assert "cgroup2" in first("stat -fc %T /sys/fs/cgroup")
    assert "nameserver 127.0.0.53" in first("cat /etc/resolv.conf")
    assert "Default: deny (incoming)" in first("sudo ufw status verbose")
    assert set(guide.STEPS) == {1, 2, 3, 4, 5, 6}


def test_one_command_makes_a_cluster_unless_its_port_is_taken(first, second, lines):
    [install] = guide.scripts(2)
    first(BE_PATIENT)
    second("sudo systemd-run --unit=squatter systemd-socket-activate --listen=4646 true")
    printed, _ = together(lambda: first(install), lambda: refused(second, install, "in use"))
    second("sudo systemctl stop squatter")
    assert second(TRACES) == ""
    lines += re.findall(r"^  (sudo roost install .*)", printed, re.MULTILINE)
    [(_, shown)] = guide.STEPS[3]
    assert [TOKEN.sub("TOKEN", line) for line in lines] == shown.splitlines()
    assert takes_connections(first, 4646)
    assert first("stat -c '%U %a' ~/.config/roost/clusters.json") == f"{USER} 600\n"


def test_a_wrong_token_changes_nothing_and_nor_does_repeating_an_installation(first, second, lines):
    state = "systemctl show -p InvocationID roost-server roost-node; cat /etc/roost/*.toml"
    before, wrong = first(state), re.sub(r"-[0-9a-f]{32} ", f"-{'0' * 32} ", lines[0])
    together(lambda: first(*guide.scripts(2)), lambda: refused(second, wrong, "unknown, expired"))
    assert first(state) == before
    assert second(TRACES) == ""


def test_a_node_joins_and_keeps_no_token_and_the_firewall_changes_only_if_asked(second, lines):
    assert "  ufw allow 4647/udp\n" in second(lines[0].removesuffix(" --open-firewall"))
    assert "4647" not in second("sudo iptables -S ufw-user-input")
    secret = TOKEN.search(lines[0])[0][-32:]
    second(f"sudo grep -rl {secret} /etc/roost /etc/systemd /run/systemd/system /var/lib/roost", 1)


def test_a_published_port_stays_closed_until_the_printed_command_is_run(first, second):
    save, deploy, allow = guide.scripts(4)
    first(save)
    second("sudo ufw allow 4647/udp")
    assert allow.removeprefix("sudo ").strip() in first(deploy)
    first.until("bash -c '</dev/tcp/127.0.0.1/8080'")
    assert page_at(first) is None
    first(allow)
    await_page(first)


def test_replicas_on_both_machines_answer_through_the_kernels_wireguard(first):
    pages = set()
    wait(lambda: pages.add(page_at(first)) or len(pages - {None}) == 2, "both replicas", PATIENCE_S)
    assert len(first(TASKS).split()) == 1
    [link] = json.loads(first("ip -json -stats link show type wireguard"))
    assert link["stats64"]["rx"]["packets"] > 3


def test_the_doctor_finds_no_problem_and_containers_use_systemd_resolved(first, second):
    ask = "roost alloc exec --job hello_web nslookup -type=a outside.test"
    answer, findings = together(lambda: first(ask), lambda: second(*guide.scripts(5)))
    assert OUTSIDE in answer
    assert f"server https://{first.address}:4646: healthy" in findings


def test_restarting_the_services_disturbs_no_task(first):
    before = first(TASKS)
    first("sudo systemctl restart roost-server roost-node")
    await_page(first)
    assert first(TASKS) == before


def test_a_machine_reboots_and_its_task_returns_while_another_is_cleared(first, second):
    def clear():
        second("sudo ufw delete allow 4647/udp; sudo roost uninstall --yes --delete-data")

    together(first.reboot, clear)
    assert second(TRACES) == ""
    assert "roost" not in first("systemctl show --property=After multi-user.target")
    assert "Waiting for process" not in first.console.read_text(errors="replace")
    await_page(first)


def test_uninstalling_keeps_the_cluster_unless_its_data_is_deleted(first, second):
    [uninstall] = guide.scripts(6)

    def keep():
        first(uninstall)
        left = {line.partition(":")[0] for line in first(TRACES).splitlines()}
        assert left == {"/etc/roost", "/var/lib/roost", "/etc/sysusers.d/roost.conf", "roost"}
        assert page_at(first) is None
        first(*guide.scripts(2))
        await_page(first)

    def delete():
        assert f"for {USER}." in second("sudo roost install server")
        second(f"{uninstall.strip()} --delete-data")
        assert second(TRACES) == ""
        assert second("roost cluster list --json") == "[]\n"

    together(keep, delete)


def test_one_token_adds_a_second_server_and_its_node(first, second, lines):
    """Emulated etcd members keep their quorum only if nothing else needs the processors."""
    together(lambda: first("roost node purge --force second"), lambda: second(BE_PATIENT))
    printed = second(lines[1])
    assert "Two servers survive no loss" in printed
    assert "sudo roost install server node --join" in printed
    refused(second, *guide.scripts(6), f"roost server remove {second.address}:4646")
