"""A node and jobs for tests, and ways to watch real processes."""

import time
from contextlib import aclosing, asynccontextmanager

import psutil

from roost.model.job import Group, Job, RestartPolicy, Task
from roost.model.node import Fingerprint
from roost.model.record import MILLISECOND, SECOND
from roost.model.resources import Resources
from roost.node.link.contact import Contact
from roost.node.link.servers import KnownServers

NODE = Fingerprint(
    id="node-id",
    name="n1",
    datacenter="dc1",
    address="192.0.2.1",
    capacity=Resources(1000, 1000, 1000),
    drivers={},
    attributes={"kernel.name": "linux"},
    meta={"rack": "r1"},
)
FOREVER = "exec sleep 60"


def shell_job(script=FOREVER, type="service", attempts=0, **settings):
    defaults = {
        "name": "main",
        "driver": "raw_exec",
        "config": {"command": "sh", "args": ["-c", script]},
        "restart": RestartPolicy(attempts=attempts, delay_ns=MILLISECOND),
        "kill_timeout_ns": SECOND,
    }
    group = Group(name="g", tasks=(Task(**defaults | settings),))
    return Job(id="web", name="web", type=type, groups=(group,))


def until(check):
    deadline = time.monotonic() + 20
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@asynccontextmanager
async def linked(address, token):
    """A node's contact, as it is once that server has welcomed the node."""
    async with aclosing(Contact(KnownServers(address), token)) as contact:
        with contact.linked_to(contact.servers.first):
            yield contact
