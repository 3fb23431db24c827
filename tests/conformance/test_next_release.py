"""Servers and then a node are restarted from a copy of the source that is a later release."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import roost
from tests.api.calls import ask, document
from tests.conformance.cluster import processes_in, wait
from tests.conformance.trio import Trio

NUMBERS = {
    "model/messages.py": "PROTOCOL_VERSION",
    "keeper/wire.py": "VERSION",
    "resolver/wire.py": "VERSION",
}
pytestmark = pytest.mark.beyond_nomad("it upgrades Roost")


def later_release(folder):
    package = shutil.copytree(Path(roost.__file__).parent, folder / "roost")
    edits = [("__init__.py", '^(__version__ = ").*(")', r"\g<1>99.0.0\2")]
    edits += [(file, f"^({name} = )(.)", r"\g<1>10\2") for file, name in NUMBERS.items()]
    for file, old, new in edits:
        text, count = re.subn(old, new, (package / file).read_text(), flags=re.MULTILINE)
        assert count == 1, file
        (package / file).write_text(text)
    return str(folder)


def restart(agent, release):
    agent.stop()
    agent.env = agent.env | {"PYTHONPATH": release}
    agent.start()


def metrics(trio):
    return {each["Name"]: each for each in trio.get("/v1/metrics")["Gauges"]}


def is_healthy(trio):
    return ask(trio, "GET", "/v1/agent/health", headers={}).status == 200


def test_an_upgrade_of_servers_and_then_nodes_stops_no_task(tmp_path):
    release = later_release(tmp_path / "next")
    with closing(Trio(tmp_path, heartbeat_timeout=60)) as trio:
        node = trio.add_node("n1")
        script = f"echo before; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo after; exit 7"
        waits = {"Config": {"command": "/bin/sh", "args": ["-c", script]}}
        trio.put("/v1/jobs", document("web"))
        trio.put("/v1/jobs", document("waits", task=waits))
        (web,) = wait(lambda: trio.running("web"), "web to run")
        (waiter,) = wait(lambda: trio.running("waits"), "the other task to run")
        (task,) = [p for p in processes_in(node.home) if p.cmdline() == ["/bin/sleep", "600"]]
        keeper = task.parent()

        for server in [*trio.followers(), trio.leader()]:
            restart(server, release)
            trio.use(server)
            wait(lambda: is_healthy(trio), "the upgraded server to be healthy")
            own = metrics(trio)
            assert own["roost.build_info"]["Labels"] == {"version": "99.0.0"}
            assert own["roost.has_leader"]["Value"] == 1
        trio.put("/v1/jobs", document("on-old-node"))
        wait(lambda: trio.running("on-old-node"), "the old node to obey the new servers")

        restart(node, release)
        trio.put("/v1/jobs", document("on-new-node"))
        wait(lambda: trio.running("on-new-node"), "the new node to start a task")
        assert release in keeper.cmdline()
        assert (task.parent(), task.status()) == (keeper, psutil.STATUS_SLEEPING)
        (now,) = trio.allocations("web")
        assert (now["ID"], now["TaskStates"]) == (web["ID"], web["TaskStates"])

        (tmp_path / "go").touch()

        def exits():
            events = trio.get(f"/v1/allocation/{waiter['ID']}")["TaskStates"]["main"]["Events"]
            return [each["ExitCode"] for each in events if each["Type"] == "Terminated"]

        assert wait(exits, "the task to exit")[0] == 7
        logs = f"/v1/client/fs/logs/{waiter['ID']}?task=main&type=stdout&plain=true"
        assert ask(trio, "GET", logs).text.startswith("before\nafter\n")
        for agent in (*trio.servers, node):
            assert "Traceback" not in (agent.home / "agent.log").read_text()

        for member in trio.etcd:
            member.kill()
        wait(lambda: not is_healthy(trio), "a server without etcd to be unhealthy")
        assert metrics(trio)["roost.has_leader"]["Value"] == 0
