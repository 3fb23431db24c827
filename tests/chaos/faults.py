"""Kill and freeze the cluster's processes, cut the links between them, and mend it all."""

import itertools
import time
from contextlib import contextmanager

from tests.chaos.network import VERDICTS
from tests.conformance.cluster import wait

# Seconds. Some outages end within the leader's lease, and others outlast it.
OUTAGE_S = (1, 6)
GROUPS = {
    "the leader": lambda trio, _: [trio.leader()],
    "a standby": lambda trio, random: random.sample(trio.followers(), 1),
    "every server": lambda trio, _: trio.servers,
    "an etcd member": lambda trio, random: random.sample(trio.etcd, 1),
    "etcd's majority": lambda trio, random: random.sample(trio.etcd, 2),
    "the leader and an etcd member": lambda trio, random: [trio.leader(), random.choice(trio.etcd)],
    "a node": lambda trio, random: random.sample(list(trio.nodes.values()), 1),
    "the standbys": lambda trio, _: trio.followers(),
    "etcd": lambda trio, _: trio.etcd,
    "the standbys and etcd": lambda trio, _: [*trio.followers(), *trio.etcd],
    "all but its clients": lambda trio, _: [*trio.followers(), *trio.etcd, *trio.nodes.values()],
}
STOPPED = (
    "the leader",
    "a standby",
    "every server",
    "an etcd member",
    "etcd's majority",
    "the leader and an etcd member",
    "a node",
)
PARTED = (
    ("the leader", "the standbys"),
    ("the leader", "etcd"),
    ("the leader", "the standbys and etcd"),
    ("the leader", "all but its clients"),
    ("a standby", "etcd"),
    ("every server", "an etcd member"),
    ("a node", "the leader"),
    ("a node", "every server"),
)
REMEDIES = {"kill": "start", "freeze": "thaw"}


def schedule(random, partitions):
    """Every kind of fault once in each round. The gravest go first, for a short run's sake."""
    kinds = list(itertools.product(REMEDIES, STOPPED))
    yield "kill", "the leader"
    if partitions:
        yield "reject", "the leader", "the standbys and etcd"
        kinds += [(how, *sides) for how in VERDICTS for sides in PARTED]
    yield from [("freeze", "the leader"), ("kill", "etcd's majority")]
    while True:
        yield from random.sample(kinds, len(kinds))


def described(harm, *whom):
    return f"{harm} {'between ' * (harm in VERDICTS)}{' and '.join(whom)}"


def inflict(trio, random, harm, *whom):
    sides = [GROUPS[each](trio, random) for each in whom]
    with trio.partitioned(*sides, harm) if harm in VERDICTS else _stopped(*sides, harm):
        time.sleep(random.uniform(*OUTAGE_S))


@contextmanager
def _stopped(victims, harm):
    for victim in victims:
        getattr(victim, harm)()
    yield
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
