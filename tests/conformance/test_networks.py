"""Overlay networks and their addresses, on real kernel networking. Nomad has no such feature.

Needs root, tests/isolated, nftables and busybox.
"""

import threading
import time
import urllib.request
import uuid
from pathlib import Path

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ApiError, holds, wait
from tests.conformance.jobs import block

pytestmark = [pytest.mark.needs_nomad, pytest.mark.needs_root("nft", "busybox", "runc crun")]

SERVE = "echo $NOMAD_ALLOC_ID > local/index.html; exec busybox httpd -f -p 8000 -h local"
PROMPTLY = 3


@pytest.fixture
def lab(lab):
    lab.add_nodes("a", "b", "c")
    return lab


def create(lab, network, subnet):
    """Create a network and return how many addresses it has to give."""
    lab.put(f"/v1/network/{network}", {"Subnet": subnet})
    return free(lab, network)


def free(lab, network):
    return lab.get(f"/v1/network/{network}")["Free"]


def address(lab, allocation):
    return lab.get(f"/v1/allocation/{allocation['ID']}")["NetworkStatus"]["Address"]


def joins(network, *ports):
    return block("network", *ports, mode=f"overlay/{network}")


def web(name, network, *blocks, ingress=0, **options):
    """A service, `name`, whose every replica answers with its allocation's id."""
    published = {"static": ingress, "host_network": "ingress"} if ingress else {}
    port = block('port "http"', to=8000, **published)
    check = block("check", type="http", path="/", interval="1s", timeout="1s")
    service = block("service", check, name=name, port="http", provider="nomad")
    return jobs.job(name, joins(network, port), service, *blocks, script=SERVE, **options)


def probe(lab, network, node, script):
    """Run a script in an isolated task on the network, and return the words that it printed."""
    name = f"probe-{uuid.uuid4().hex[:8]}"
    text = jobs.job(name, joins(network), jobs.on(node), type="batch", script=f"{script}; true")
    lab.submit(text.replace('"raw_exec"', '"exec"'))
    (done,) = wait(lambda: lab.allocations(name, ClientStatus="complete"), "the probe to end")
    return lab.nomad("alloc", "logs", "-stdout", done["ID"]).split()


def get(host, times=1):
    one = f"timeout 2 busybox wget -qO- http://{host}:8000/"
    return f"for i in $(seq {times}); do {one}; done"


def fetch(host, port):
    with urllib.request.urlopen(f"http://{host}:{port}/", timeout=2) as reply:
        return reply.read().decode().strip()


def witnessed(folder, then=jobs.FOREVER):
    """A script that notes the task's process id under the address that its kernel shows."""
    seen = "$(ip -o -4 addr | grep -o '10\\.200\\.[0-9]*\\.[0-9]*' | head -1)"
    return f"touch {folder}/{seen}-$$; {then}"


def in_use(folder):
    """The address of every witnessed task whose process is alive."""
    notes = [path.name.split("-") for path in Path(folder).glob("10.200.*")]
    return [address for address, pid in notes if alive(pid)]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def unique(addresses):
    return len(addresses) == len(set(addresses))


def test_a_task_reaches_tasks_on_other_hosts_by_address(lab):
    create(lab, "app", "10.200.0.0/24")
    lab.submit(web("web", "app", jobs.ONE_PER_NODE, count=3))
    for replica in jobs.runs(lab, "web", 3):
        wait(lambda r=replica: probe(lab, "app", "a", get(address(lab, r))) == [r["ID"]], "a reply")


def test_a_service_name_balances_over_every_healthy_replica(lab):
    create(lab, "app", "10.200.0.0/24")
    lab.submit(web("web", "app", jobs.ONE_PER_NODE, jobs.update(health_check="checks"), count=3))
    jobs.deployment(lab, "web", 0)
    replies = probe(lab, "app", "a", get("web", times=40))
    assert len(replies) == 40
    assert set(replies) == jobs.ids(lab.running("web"))


def test_networks_do_not_reach_each_other(lab):
    create(lab, "app", "10.200.0.0/24")
    create(lab, "other", "10.201.0.0/24")
    lab.submit(web("web", "app", jobs.on("a")))
    (replica,) = jobs.runs(lab, "web", 1)
    wait(lambda: probe(lab, "app", "b", get(address(lab, replica))), "a reply on its own network")
    for node in ("a", "b"):
        assert probe(lab, "other", node, get(address(lab, replica))) == []


def test_an_ingress_port_answers_on_every_host(lab):
    create(lab, "app", "10.200.0.0/24")
    lab.submit(web("web", "app", jobs.on("a"), ingress=8080))
    (replica,) = jobs.runs(lab, "web", 1)
    for host in lab.hosts.addresses.values():
        assert wait(lambda h=host: fetch(h, 8080), f"port 8080 of {host}") == replica["ID"]


def test_a_rolling_update_drops_no_request(lab):
    create(lab, "app", "10.200.0.0/24")
    rolling = jobs.update(health_check="checks", max_parallel=1)
    lab.submit(web("web", "app", rolling, ingress=8080, count=3))
    jobs.deployment(lab, "web", 0)
    wait(lambda: fetch(lab.hosts.addresses["a"], 8080), "the ingress port")
    replies, done = [], threading.Event()

    def ask():
        while not done.wait(0.02):
            try:
                replies.append(fetch(lab.hosts.addresses["a"], 8080))
            except OSError as error:
                replies.append(error)

    asker = threading.Thread(target=ask)
    asker.start()
    try:
        time.sleep(0.5)
        lab.submit(web("web", "app", rolling, ingress=8080, count=3, release=2))
        jobs.deployment(lab, "web", 1, timeout=60)
        time.sleep(0.5)
    finally:
        done.set()
        asker.join()
    assert [reply for reply in replies if not isinstance(reply, str)] == []
    assert len(set(replies)) >= 5


FREEINGS = {
    "stop": lambda lab: lab.delete("/v1/job/hog"),
    "purge": lambda lab: lab.delete("/v1/job/hog?purge=true"),
    "scale-down": lambda lab: jobs.scale(lab, "hog", 1),
}


@pytest.mark.parametrize("freeing", FREEINGS)
def test_work_waiting_for_an_address_starts_as_soon_as_one_is_freed(lab, freeing):
    size = create(lab, "tiny", "10.200.0.0/29")
    lab.submit(jobs.job("hog", joins("tiny"), jobs.update(max_parallel=0), count=size))
    jobs.runs(lab, "hog", size)
    lab.submit(jobs.job("late", joins("tiny")))
    holds(lambda: not lab.running("late"), "no task runs without an address")
    assert "tiny" in lab.roost("why", "late")
    FREEINGS[freeing](lab)
    jobs.runs(lab, "late", 1, timeout=PROMPTLY)


def test_work_waiting_for_its_network_starts_when_that_is_created(lab):
    lab.submit(jobs.job("early", joins("later")))
    holds(lambda: not lab.running("early"), "no task runs without its network")
    create(lab, "later", "10.200.0.0/24")
    jobs.runs(lab, "early", 1, timeout=PROMPTLY)


def test_a_published_service_starts_when_the_ingress_network_is_created_again(lab):
    create(lab, "app", "10.200.0.0/24")
    lab.delete("/v1/network/ingress")
    lab.submit(web("web", "app", ingress=8080))
    holds(lambda: not lab.running("web"), "nothing is published without the ingress network")
    create(lab, "ingress", "10.202.0.0/24")
    jobs.runs(lab, "web", 1, timeout=PROMPTLY)


def test_an_address_is_kept_until_its_task_has_really_ended(lab, tmp_path):
    size = create(lab, "tiny", "10.200.0.0/29")
    stubborn = witnessed(tmp_path, "trap '' TERM INT; while :; do sleep 1; done")
    lab.submit(jobs.job("old", joins("tiny"), count=size, script=stubborn, kill_timeout="6s"))
    wait(lambda: len(in_use(tmp_path)) == size, "the old tasks")
    lab.submit(jobs.job("new", joins("tiny"), count=size, script=witnessed(tmp_path)))
    lab.delete("/v1/job/old?purge=true")
    holds(lambda: unique(in_use(tmp_path)), "no address is on two tasks", seconds=8)
    jobs.runs(lab, "new", size)


def test_ended_tasks_give_their_addresses_back(lab):
    size = create(lab, "tiny", "10.200.0.0/29")
    lab.submit(jobs.job("many", joins("tiny"), type="batch", count=size * 4, script="true"))
    wait(lambda: len(lab.allocations("many", ClientStatus="complete")) == size * 4, "every run")
    wait(lambda: free(lab, "tiny") == size, "every address to be free")


def test_a_restarted_server_remembers_every_address(lab, tmp_path):
    size = create(lab, "small", "10.200.0.0/28")
    lab.submit(jobs.job("first", joins("small"), count=6, script=witnessed(tmp_path)))
    jobs.runs(lab, "first", 6)
    lab.server.kill()
    lab.server.start()
    lab.wait_for_leader()
    assert free(lab, "small") == size - 6
    lab.submit(jobs.job("second", joins("small"), count=size - 6, script=witnessed(tmp_path)))
    wait(lambda: len(in_use(tmp_path)) == size, "both jobs")
    assert unique(in_use(tmp_path))


def test_a_lost_nodes_address_is_not_reused_while_others_are_free(lab):
    size = create(lab, "app", "10.200.0.0/28")
    lab.submit(jobs.job("one", joins("app")))
    (old,) = jobs.runs(lab, "one", 1)
    old_address = address(lab, old)
    lab.nodes[old["NodeName"]].freeze()
    jobs.node_is(lab, old["NodeName"], Status="down")
    (new,) = jobs.runs(lab, "one", 1)
    assert address(lab, new) != old_address
    leases = lab.get("/v1/network/app")["Leases"]
    assert {lease["Address"]: lease["State"] for lease in leases}[old_address] == "quarantined"
    lab.nodes[old["NodeName"]].thaw()
    wait(lambda: free(lab, "app") == size - 1, "the node to confirm that the old task ended")


def test_a_full_network_takes_back_a_lost_nodes_address_behind_a_fence(lab, tmp_path):
    size = create(lab, "tiny", "10.200.0.0/29")
    lab.submit(jobs.job("target", joins("tiny"), jobs.on("b"), count=size - 1, script=SERVE))
    target = address(lab, jobs.runs(lab, "target", size - 1)[0])
    knock = f"while :; do {get(target)} >> {tmp_path}/heard-$NOMAD_ALLOC_ID; sleep 0.2; done"
    prefers_a = block("affinity", attribute="${node.unique.name}", value="a", weight=100)
    lab.submit(jobs.job("knocker", joins("tiny"), jobs.on("a", "c"), prefers_a, script=knock))
    (old,) = jobs.runs(lab, "knocker", 1)
    old_address = address(lab, old)

    def heard(allocation):
        return (tmp_path / f"heard-{allocation['ID']}").stat().st_size

    wait(lambda: heard(old), "the old task to be answered")
    lab.nodes[old["NodeName"]].freeze()
    jobs.node_is(lab, old["NodeName"], Status="down")
    (new,) = jobs.runs(lab, "knocker", 1)
    assert address(lab, new) == old_address
    so_far = heard(old)
    wait(lambda: heard(new), "the new task to be answered")
    holds(lambda: heard(old) == so_far, "the old task, still alive, is cut off")


def test_a_network_in_use_or_overlapping_is_refused(lab):
    create(lab, "app", "10.200.0.0/24")
    with pytest.raises(ApiError, match="app"):
        create(lab, "clash", "10.200.0.128/25")
    lab.submit(jobs.job("tenant", joins("app")))
    jobs.runs(lab, "tenant", 1)
    with pytest.raises(ApiError, match="tenant"):
        lab.delete("/v1/network/app")


def test_traffic_flows_while_the_server_and_a_node_agent_are_dead(lab):
    create(lab, "app", "10.200.0.0/24")
    lab.submit(web("web", "app", jobs.on("a"), ingress=8080))
    (replica,) = jobs.runs(lab, "web", 1)
    wait(lambda: fetch(lab.hosts.addresses["b"], 8080), "the ingress port")
    lab.server.kill()
    lab.nodes["a"].kill()
    time.sleep(1)
    holds(lambda: fetch(lab.hosts.addresses["b"], 8080) == replica["ID"], "requests are answered")
