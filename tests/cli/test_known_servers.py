"""The command line and a joined node, against three servers with TLS."""

import pytest

from tests.cli.terminal import Terminal
from tests.conformance.cluster import end_processes_in, free_port, wait
from tests.conformance.jobs import job, runs
from tests.conformance.secured import Secured
from tests.etcd import Etcd

COUNT = "i=0; until [ -e local/stop ]; do i=$((i+1)); echo $i; sleep 0.05; done; echo end"


class SecuredTrio(Secured):
    def __init__(self, root, store):
        self.store = store
        super().__init__(root)
        self.others = [self._server(f"server{i}", (free_port(), 0, 0)) for i in (1, 2)]

    def command(self, name, argv):
        return [*argv, "--tls", "--store", self.store]


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    root = tmp_path_factory.mktemp("trio")
    with Etcd(root / "etcd") as etcd:
        cluster = SecuredTrio(root, etcd.store())
        try:
            wait(lambda: len(cluster.get("/v1/status/peers")) == 3, "three servers")
            yield cluster
        finally:
            for server in (cluster.server, *cluster.others):
                server.kill()
            end_processes_in(root)


@pytest.fixture
def roost(terminal, trio):
    trust = {"NOMAD_CACERT": str(trio.authority_file)}
    return terminal.with_env(ROOST_ADDR=trio.address, ROOST_TOKEN=trio.token, **trust)


def test_a_failure_of_tls_says_what_to_do(roost, trio):
    for variables, words in [
        ({"NOMAD_CACERT": ""}, "set ROOST_CACERT to the path of a copy of ca.pem"),
        ({"ROOST_CACERT": "missing.pem"}, "missing.pem: No such file"),
        ({"NOMAD_TLS_SERVER_NAME": "other.test"}, "a name that its certificate has"),
        ({"ROOST_ADDR": trio.address.replace("https", "http")}, "use https://"),
    ]:
        [line] = roost.with_env(**variables)("job", "status", exits=1).err.splitlines()
        assert words in line


def test_commands_and_a_node_that_knew_one_server_ride_out_its_freezing(roost, trio):
    roost = roost.with_env(NOMAD_TLS_SERVER_NAME="server.global.nomad")
    token, data = roost.json("join-token", "create")["Token"], trio.root / "node"
    flags = ("--server", trio.address, "--join", token, "--data-dir", data, "--enable-raw-exec")
    with Terminal(roost.home).background("node", *flags):
        trio.submit(job("count", type="batch", script=COUNT))
        id = runs(trio, "count", 1)[0]["ID"]
        with roost.background("alloc", "logs", "--follow", id) as logs:
            logs.prints("3\n")
            trio.server.freeze()
            roost("var", "put", "after", "a=b")
            logs.prints(f"\n{len(logs.printed.split()) + 100}\n")
            assert roost("alloc", "exec", id, "/bin/sh", "-c", "echo hi").out == "hi\n"
            (data / "alloc" / id / "main/local/stop").touch()
            logs.exits(0)
    *numbers, last = logs.printed.split()
    assert (numbers, last) == ([str(each + 1) for each in range(len(numbers))], "end")
