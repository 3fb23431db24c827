"""A port that ufw or firewalld closes stays closed, until the command that Roost gives is run."""

import msgspec
import pytest

from roost.host import programs
from roost.model.firewall import Firewall
from roost.model.ports import PortRange
from roost.node.network import passages
from tests.node.network.hosts import UDP, WORLD
from tests.node.network.real_firewalls import Machine

pytestmark = pytest.mark.needs_root("nft", "ip", "ufw", "firewalld", "dbus-daemon", "nsenter")


@pytest.fixture
def machine(hosts, tmp_path, monkeypatch):
    machine = Machine(hosts.add("a").path, tmp_path / "etc")

    def run(*argv):  # The agent would be on that machine, where firewalld's socket is.
        return programs.run(*machine.prefix, *argv)

    monkeypatch.setattr(passages, "run", run)
    yield machine
    machine.close()


def read(machine):
    return msgspec.json.decode(machine.read(), type=Firewall | None)


@pytest.mark.parametrize("name", ["ufw", "firewalld"])
def test_a_published_port_is_closed_until_the_given_command_opens_it(hosts, machine, name):
    (host,) = hosts.hosts
    assert read(machine) is None
    machine.turn_on(name)
    task = hosts.place("task", host, publish=5432, app="10.200.0.1", ingress="10.207.0.1")
    hosts.world.serve()
    hosts.apply()
    task.serve()
    assert host.kernel.fault == ""
    assert (task.ask(WORLD), host.ask(host.address, 5432)) == ("world", "task")
    assert hosts.world.is_cut_off_from(host.address, 5432)

    firewall = read(machine)
    assert firewall.name == name and not firewall.is_open(5432, "tcp")
    machine.shell(firewall.opening_command(5432, "tcp"))

    assert hosts.world.ask(host.address, 5432) == "task"
    assert hosts.world.ask(host.address, 5432, UDP, wait_s=0.2) != "task"
    assert read(machine).is_open(5432, "tcp")

    machine.shell("ufw reload" if name == "ufw" else "firewall-cmd --reload")
    host.tidy()
    assert (task.ask(WORLD), hosts.world.ask(host.address, 5432)) == ("world", "task")
    host.remove_all()
    assert host.names.bridges not in host.shell("nft list ruleset 2>&1")


def test_ufw_is_obeyed_by_caller_and_by_order(hosts, machine):
    host, other = hosts.hosts[0], hosts.add("b")
    machine.turn_on("ufw")
    machine.shell(
        f"""ufw default allow incoming; ufw allow from {other.address} to any port 80 proto udp
            ufw deny 80"""
    )
    task = hosts.place("task", host, publish=80, ingress="10.207.0.1")
    assert host.apply().faults == {}
    task.serve()
    assert other.ask(host.address, 80, UDP) == "task"
    assert hosts.world.ask(host.address, 80, UDP, wait_s=0.2) != "task"
    assert hosts.world.is_cut_off_from(host.address, 80)

    firewall = read(machine)
    assert [firewall.is_open(each, "tcp") for each in (79, 80, 81)] == [True, False, True]
    machine.shell(firewall.command_for(PortRange(80, 90)))
    assert hosts.world.ask(host.address, 80) == "task"
    assert read(machine).is_open(80, "tcp")
