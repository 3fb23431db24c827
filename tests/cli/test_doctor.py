"""`roost doctor`, on machines that have something wrong."""

import json
import os
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from roost.cli.doctor import machine, reach
from roost.node.network import netns
from tests.node.network.conftest import hosts  # noqa: F401
from tests.node.network.real_firewalls import Machine
from tests.node.network.test_wireguard import Pair

DOCTOR = [sys.executable, "-m", "roost", "doctor", "--json"]


def faults(*prefix, arguments=()):
    done = subprocess.run([*prefix, *DOCTOR, *arguments], capture_output=True, text=True)
    found = [each for each in json.loads(done.stdout) if each["Grade"] != "ok"]
    assert done.returncode == any(each["Grade"] == "problem" for each in found)
    return found


def test_a_missing_or_old_tool_comes_with_the_command_that_installs_it(tmp_path, monkeypatch):
    (tmp_path / "skopeo").write_text("#!/bin/sh\necho skopeo version 1.2.2\n")
    (tmp_path / "skopeo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(
        "platform.freedesktop_os_release", lambda: {"ID": "pop", "ID_LIKE": "debian"}
    )
    found = {each.subject: each for each in machine.check()}
    assert found["skopeo"].text.startswith("1.2.2 is older than 1.4")
    assert found["umoci"][1:] == (
        "problem",
        "it is not installed, and is needed for unpacking images",
        "apt-get install umoci",
    )
    assert (found["etcd"].grade, found["etcd"].remedy) == ("warning", "apt-get install etcd-server")
    assert found["user"].remedy == "sudo roost doctor"


class HourBehind(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(500)
        self.send_header("Date", formatdate(time.time() - 3600, usegmt=True))
        self.end_headers()
        self.wfile.write(b'{"server": {"ok": false, "message": "no leader"}}')


def test_a_server_tells_its_health_and_the_time():
    with HTTPServer(("127.0.0.1", 0), HourBehind) as server:
        threading.Thread(target=server.handle_request).start()
        address = f"http://127.0.0.1:{server.server_port}"
        health, clock = reach.check(address)
    assert health[1:] == ("problem", "no leader", "roost server members")
    assert clock.text.startswith("it is 3,60") and clock.remedy == "timedatectl set-ntp true"
    (gone,) = reach.check(address)
    assert gone.text.startswith("it does not answer (Connection refused)")


@pytest.mark.needs_root("nft", "ip", "ping", "ufw", "nsenter", "runc", "skopeo", "umoci", "etcd")
def test_the_commands_that_it_prints_mend_a_machine(hosts, tmp_path):  # noqa: F811
    a, b = hosts.add("a"), hosts.add("b")
    hosts.place("one", a, app="10.200.0.1")
    hosts.place("two", b, app="10.200.0.2")
    hosts.apply()
    here = Machine(a.path, tmp_path / "etc")
    listen = "import socket; s = socket.create_server(('', 4646)); print(flush=True); input()"
    with netns.inside(a.path):
        squatter = subprocess.Popen([sys.executable, "-c", listen], stdin=-1, stdout=-1)
    try:
        with squatter:
            squatter.stdout.readline()
            here.turn_on("ufw")
            b.shell("nft 'add table ip t; add chain ip t i { type filter hook input priority 0; }'")
            b.shell("nft add rule ip t i ip length gt 1400 drop")  # As a tunnel on the way does.
            found = faults(*here.prefix)
            assert [each["Remedy"] for each in found] == [
                f"kill {squatter.pid}",
                *("ufw allow 4646/tcp", "ufw allow 4647/udp", "ufw allow 4648/tcp"),
                "ip link set uplink mtu 1400",
            ]
            here.shell("; ".join(each["Remedy"] for each in found))
        assert faults(*here.prefix) == []
    finally:
        here.close()


@pytest.mark.needs_root("nft", "ip", "ping", "wireguard-go")
def test_a_peer_that_wireguard_does_not_reach_is_named(hosts):  # noqa: F811
    pair = Pair(hosts, "off")
    pair.go_to("on", pair.a)

    def of_peers():
        found = faults("nsenter", f"--net={pair.a.path}")
        return [(each["Subject"], each["Text"]) for each in found if "peer" in each["Subject"]]

    ((subject, text),) = of_peers()
    assert subject == f"peer {pair.b.address}" and "no answer at UDP port 4647" in text
    pair.go_to("on")
    assert of_peers() == []
