"""From bare hosts to a cluster that survives one of them, with one command for each daemon."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, wait
from tests.conformance.lab import Hosts
from tests.servers import Servers, until_more

pytestmark = pytest.mark.needs_root("etcd", "nft")


class Site(Servers):
    def __init__(self, root):
        self.network = Hosts()
        for host in "abc":
            self.network.add(host)
        super().__init__(root, self.network.addresses, self.network.enter)

    def found_on_every_address(self, host):
        self.found(host, "--bind", "0.0.0.0:4646")

    def add_node(self, host, via, token, name):
        flags = ["--server", self.url(via), "--join", token, "--name", name, "--enable-raw-exec"]
        folder = self.root / f"node-{host}/data"
        self.spawn(
            f"node-{host}", [*self.enter(host), *ROOST, "node", *flags, "--data-dir", folder]
        )

    def add_machine(self, host, via, name):
        token = self.invite(via)
        self.join(host, via, token=token)
        self.add_node(host, host, token, name)

    def until_nodes(self, via, names):
        def ready():
            return {n["Name"] for n in self.ask(via, "GET", "/v1/nodes") if n["Status"] == "ready"}

        wait(lambda: ready() >= set(names), f"the nodes {names}")

    def tasks(self, via):
        """Those that run and have never been restarted, by the name of their node."""
        found = wait(lambda: self.ask(via, "GET", "/v1/job/everywhere/allocations"), "allocations")
        return {
            each["NodeName"]: each["ID"]
            for each in found
            if each["ClientStatus"] == "running"
            and not any(task["Restarts"] for task in each["TaskStates"].values())
        }

    def destroy(self, host):
        """Its cable is pulled first, so that the others hear nothing of its end."""
        network = Path(f"/proc/{self.network.holders[host].pid}/ns/net").readlink()
        self.network.remove(host)
        for process in psutil.process_iter():
            try:
                if Path(f"/proc/{process.pid}/ns/net").readlink() == network:
                    process.kill()
            except (OSError, psutil.NoSuchProcess):
                pass
        for name in (host, f"node-{host}"):
            self.agents.pop(name).kill()
            shutil.rmtree(self.root / name / "data", ignore_errors=True)

    def close_port(self, host, port):
        rules = f"""table inet closed {{
                      chain input {{ type filter hook input priority 0; tcp dport {port} drop; }}
                    }}"""
        subprocess.run([*self.enter(host), "nft", "-f", "-"], input=rules, text=True, check=True)

    def open_ports(self, host):
        self.network.run(host, "nft", "delete", "table", "inet", "closed")

    def close(self):
        super().close()
        self.network.close()


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path)) as site:
        yield site


def test_three_hosts_lose_no_write_while_they_join_and_their_leaders_host_is_replaced(site):
    site.found_on_every_address("a")
    site.add_node("a", "a", site.roost("a", "join-token", "create").split()[0], "a")
    job = {"JobHCL": jobs.job("everywhere", type="system"), "Canonicalize": True}
    site.ask("a", "PUT", "/v1/jobs", {"Job": site.ask("a", "PUT", "/v1/jobs/parse", job)})
    first_task = wait(lambda: site.tasks("a"), "the first task")["a"]

    with site.constant_writes() as acknowledged:
        until_more(acknowledged)
        site.add_machine("b", via="a", name="b")
        assert "Two servers survive no loss" in site.roost("a", "server", "members")
        until_more(acknowledged)
        site.add_machine("c", via="b", name="c")
        assert "3 servers survive the loss of 1" in site.roost("a", "server", "members")
        wait(lambda: len(site.tasks("c")) == 3, "a task on each host")
        tasks = site.tasks("c")
        assert tasks["a"] == first_task

        lost = site.leader("a")
        left = [each for each in "abc" if each != lost]
        site.destroy(lost)
        until_more(acknowledged)
        site.until_members(left[0], alive=left, failed=lost)
        # The command line was given only the first server, and has learned of the others.
        assert "survives no further loss" in site.roost("a", "server", "members")

        site.network.add(lost)
        site.add_machine(lost, via=left[0], name="new")
        site.until_members(lost, alive="abc")
        site.until_nodes(lost, [*left, "new"])
        assert site.tasks(lost).items() >= {each: tasks[each] for each in left}.items()

        # The replacement counts: with it, the cluster survives the next loss too.
        site.destroy(left[0])
        until_more(acknowledged)

    assert site.variables(lost) >= set(acknowledged)
    assert site.ask(lost, "GET", f"/v1/var/{acknowledged[0]}")["Items"] == {"path": acknowledged[0]}


def test_a_closed_port_on_either_side_is_named_and_nothing_changes(site):
    site.found_on_every_address("a")
    joining = site.joining("b", via="a")
    for host, dialler in (("a", "this machine"), ("b", "the leader")):
        site.close_port(host, 4648)
        said = site.refusal(joining)
        assert f"{dialler} cannot reach port 4648/tcp of {site.hosts[host]}" in said
        assert "`ufw allow 4648/tcp`" in said
        assert [each for each in "ab" if (site.data(each) / "store").exists()] == []
        site.open_ports(host)
    site.spawn("b", joining)
    site.until_serving("b")
    site.until_members("a", alive="ab")
