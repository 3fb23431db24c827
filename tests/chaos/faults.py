"""Kill and freeze the cluster's processes, and bring them back."""

import itertools
import time

from tests.conformance.cluster import wait

# Seconds. Some outages end within the leader's lease, and others outlast it.
OUTAGE_S = (1, 6)
VICTIMS = {
    "the leader": lambda trio, _: [trio.leader()],
    "a standby": lambda trio, random: random.sample(trio.followers(), 1),
    "every server": lambda trio, _: trio.servers,
    "an etcd member": lambda trio, random: random.sample(trio.etcd, 1),
    "etcd's majority": lambda trio, random: random.sample(trio.etcd, 2),
    "the leader and an etcd member": lambda trio, random: [trio.leader(), random.choice(trio.etcd)],
    "a node": lambda trio, random: random.sample(list(trio.nodes.values()), 1),
}
REMEDIES = {"kill": "start", "freeze": "thaw"}


def schedule(random):
    """Every kind of fault once in each round. The gravest go first, for a short run's sake."""
    yield from [("kill", "the leader"), ("freeze", "the leader"), ("kill", "etcd's majority")]
    kinds = list(itertools.product(REMEDIES, VICTIMS))
    while True:
        yield from random.sample(kinds, len(kinds))


def inflict(trio, harm, whom, random):
    victims = VICTIMS[whom](trio, random)
    for victim in victims:
        getattr(victim, harm)()
    time.sleep(random.uniform(*OUTAGE_S))
    for victim in victims:
        getattr(victim, REMEDIES[harm])()


def await_recovery(trio, servers, history):
    """Until every server answers, a new write is acknowledged, and every node is linked."""
    since, known = time.monotonic(), len(history)
    for server in servers:
        wait(lambda server=server: server.get("/v1/nodes"), f"{server.address} to answer")
    wait(
        lambda: any(
            call.kind != "read" and call.outcome == "ok" and call.start > since
            for call in history[known:]
        ),
        "a write to be acknowledged",
    )
    # Or else faults in a row could add up to a silence for which a node is rightly marked down.
    for node in trio.nodes.values():
        path = f"/v1/client/stats?node_id={node.id}"
        wait(lambda path=path: trio.get(path), f"{node.name} to be linked")
