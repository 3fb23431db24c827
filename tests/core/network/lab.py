"""Jobs on overlay networks, and what they hold."""

from roost.model import commands
from roost.model.network import address_text
from roost.server.overlay import ENTRY_OF, overlay_of
from tests.core.world import NO_DEPLOYMENT, job, retry


def add_hosts(world, *names):
    world.add_nodes(*names, cpu=10**6, memory=10**6, bridge=True, overlay=True)
    world.acknowledge()


def create(world, name="app", subnet="10.200.0.0/29"):
    world.do(commands.PutNetwork(name, subnet))


def tenant(name="web", networks=("app",), service=None, ingress=None, **options):
    """`ingress` is a port's number, or 0 for a dynamic one."""
    blocks = [{"Mode": f"overlay/{each}"} for each in networks]
    if ingress is not None:
        port = {"Label": "http", "Value": ingress, "To": 8000, "HostNetwork": "ingress"}
        blocks[0]["ReservedPorts" if ingress else "DynamicPorts"] = [port]
    services = [{"Name": service}] if service else []
    defaults = {"Update": NO_DEPLOYMENT, "ReschedulePolicy": retry()}
    return job(name, Networks=blocks, Services=services, **defaults | options)


def addresses(world, name="web"):
    return [address_text(each.attachments[0].address) for each in world.live(name)]


def leases(world, pool="app", state="held"):
    found = world.state.leases_in_pool[pool]
    return sorted(address_text(each.address) for each in found if each.state == state)


def fenced(world):
    return sorted(peer.node_id for peer in world.state.peers if peer.fence_index)


def whole_overlay(state):
    """What all the nodes together are told."""
    sources = ((of, state.by_name[table]) for table, each in ENTRY_OF.items() for of in each)
    entries = (of(state, row) for of, rows in sources for row in rows)
    return overlay_of(state, filter(None, entries))
