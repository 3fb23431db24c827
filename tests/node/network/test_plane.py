"""The data plane under real agents and a real server."""

import socket
import subprocess
import time
import urllib.request

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import holds, wait
from tests.conformance.jobs import block
from tests.node.samples import lines

pytestmark = [pytest.mark.needs_nomad, pytest.mark.needs_root("nft", "busybox")]

SERVE = "echo $NOMAD_ALLOC_ID > local/index.html; exec busybox httpd -f -p 8000 -h local"
# Sorted, since nft lists chains and sets in the order in which they came.
KERNEL = "ip -o link; nft --stateless list ruleset | sort"


@pytest.fixture
def node(lab):
    (node,) = lab.add_nodes("a")
    lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
    return node


def publish(lab, script=SERVE):
    port = block('port "http"', to=8000, static=8080, host_network="ingress")
    lab.submit(jobs.job("web", block("network", port, mode="overlay/app"), script=script))
    (replica,) = jobs.runs(lab, "web", 1)
    wait(lambda: fetch(lab), "the ingress port")
    return replica


def fetch(lab, port=8080):
    with urllib.request.urlopen(f"http://{lab.hosts.addresses['a']}:{port}/", timeout=2) as reply:
        return reply.read().decode().strip()


def reset(lab, node, **options):
    data_dir = node.argv[node.argv.index("--data-dir") + 1]
    argv = [*lab.hosts.enter("a"), "roost", "node", "reset", "--yes", "--data-dir", data_dir]
    return subprocess.run(argv, capture_output=True, text=True, timeout=60, **options)


def test_bridge_mode_maps_a_port_and_tells_the_task_and_checks_it_inside(lab, node, tmp_path):
    port = block('port "http"', to=8000, static=8080)
    dns = block("dns", searches=["example.test"])
    network = block("network", port, dns, mode="bridge", hostname="web-${NOMAD_ALLOC_INDEX}")
    checks = (
        block("check", type=kind, name=kind, address_mode=mode, interval="1s", timeout="1s", **more)
        for kind, mode, more in (("http", "alloc", {"path": "/"}), ("tcp", "host", {}))
    )
    service = block("service", *checks, name="web", port="http", provider="nomad")
    said = "$NOMAD_PORT_http $NOMAD_ADDR_http $NOMAD_ALLOC_ADDR_http"
    script = f"(echo {said}; cat /etc/hosts /etc/resolv.conf) > {tmp_path}/seen; {SERVE}"
    lab.submit(jobs.job("web", network, service, jobs.update(health_check="checks"), script=script))
    jobs.deployment(lab, "web", 0)
    assert fetch(lab) == lab.running("web")[0]["ID"]
    variables, *files = lines(tmp_path / "seen")
    inner, outer, own = variables.split()
    assert (inner, outer) == ("8000", f"{lab.hosts.addresses['a']}:8080")
    assert f"{own.removesuffix(':8000')} web-0" in files
    assert any(each.startswith("search") and "example.test" in each for each in files)


def test_a_restart_of_the_agent_disturbs_no_request(lab, node):
    replica = publish(lab)
    before = lab.hosts.run("a", "sh", "-c", KERNEL)
    node.kill()
    node.start()
    holds(lambda: fetch(lab) == replica["ID"], "requests are answered", seconds=4)
    assert lab.hosts.run("a", "sh", "-c", KERNEL) == before


def test_a_request_that_is_under_way_is_answered_before_the_task_is_signalled(lab, node):
    replica = publish(lab)
    with socket.create_connection((lab.hosts.addresses["a"], 8080), timeout=5) as client:
        client.send(b"GET / HTTP/1.0\r\n")
        lab.delete("/v1/job/web")
        for _ in range(6):
            time.sleep(0.5)
            client.send(b"Slow: yes\r\n")
        assert jobs.status(lab, replica) == "running"
        client.send(b"\r\n")
        assert replica["ID"].encode() in client.makefile("rb").read()
    jobs.becomes(lab, replica, "complete")


def test_a_reset_waits_for_the_agent_to_stop_and_then_leaves_nothing(lab, node):
    before = lab.hosts.run("a", "sh", "-c", KERNEL)
    publish(lab)
    refused = reset(lab, node)
    assert refused.returncode and "in use" in refused.stderr
    node.kill()
    assert "Killed 1 task." in reset(lab, node, check=True).stdout
    assert lab.hosts.run("a", "sh", "-c", KERNEL) == before
    assert "nothing to remove" in reset(lab, node, check=True).stdout
    node.start()
    wait(lambda: fetch(lab), "the service to come back")
