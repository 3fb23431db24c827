"""Commands about overlay networks."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from roost.core.workspace import Workspace
from roost.model.commands import DeleteNetwork, NotFound, PutNetwork, Receipt, Refused
from roost.model.job import Job
from roost.model.network import AUTOMATIC_SUBNETS, BRIDGE_SUBNET, NETWORK_NAME, OverlayNetwork
from roost.model.problem import quoted
from roost.model.registration import job_key, split_job_key

LARGEST_PREFIX, SMALLEST_PREFIX, AUTOMATIC_PREFIX = 16, 30, 22
_FIRST_VNI, _VNIS = 4096, 2**24 - 4096
_SPECIAL = ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")


def put(work: Workspace, command: PutNetwork) -> Receipt:
    """Asking again for a network that exists changes nothing."""
    name = command.name
    if not NETWORK_NAME.fullmatch(name):
        raise Refused(
            f"a network's name is up to 63 letters, digits, _, . and -, not {quoted(name)}"
        )
    subnet = (
        parse_subnet(command.subnet, LARGEST_PREFIX, SMALLEST_PREFIX) if command.subnet else None
    )
    if existing := work.networks.get(name):
        if subnet and str(subnet) != existing.subnet:
            raise Refused(f"network {quoted(name)} exists with the subnet {existing.subnet}")
        return Receipt(existing.modify_index)
    taken = list(_taken(work))
    if subnet is None:
        subnet = _choose(taken)
    for other, owner in taken:
        if subnet.overlaps(other):
            raise Refused(f"the subnet {subnet} overlaps {other}, which is {owner}")
    # From the index, so that a silent node never takes a new network for one that was removed.
    vnis = {each.vni for each in work.networks}
    candidates = (_FIRST_VNI + (work.index + step) % _VNIS for step in range(_VNIS))
    vni = next(each for each in candidates if each not in vnis)
    work.put(work.networks, OverlayNetwork(name=name, subnet=str(subnet), vni=vni, **work.birth()))
    return Receipt(work.index)


def delete(work: Workspace, command: DeleteNetwork) -> Receipt:
    network = work.networks.get(command.name)
    if network is None:
        raise NotFound(f"network {quoted(command.name)} not found")
    leases = list(work.leases_in_pool[network.name])
    holders = (work.allocations[each.holder] for each in leases if each.state != "free")
    if jobs := sorted({split_job_key(each.job)[1] for each in holders}):
        names = ", ".join(map(quoted, jobs[:5]))
        lost = " (a lost node's addresses are freed when it returns or is purged)"
        hint = lost if work.lease_counts[network.name, "quarantined"] else ""
        raise Refused(f"network {quoted(network.name)} is in use by job {names}{hint}")
    for lease in leases:
        work.delete(work.leases, lease)
    work.delete(work.networks, network)
    return Receipt(work.index)


def parse_subnet(text: str, largest: int, smallest: int) -> IPv4Network:
    try:
        subnet = IPv4Network(text, strict=False)
    except ValueError:
        raise Refused(f"{quoted(text)} is not an IPv4 subnet, such as 10.200.0.0/24") from None
    if not largest <= subnet.prefixlen <= smallest:
        size = "small" if subnet.prefixlen > smallest else "large"
        raise Refused(f"the subnet {quoted(text)} is too {size}: /{largest} to /{smallest} will do")
    if text.partition("/")[0] != str(subnet.network_address):
        raise Refused(f"{quoted(text)} does not begin a subnet; did you mean {subnet}?")
    if any(subnet.overlaps(IPv4Network(each)) for each in _SPECIAL):
        raise Refused(f"the subnet {subnet} is for loopback, link-local or multicast addresses")
    return subnet


def check_ports(work: Workspace, spec: Job) -> None:
    """An ingress port answers on every node, so no other job can have it in any way."""
    ours = _static_ports(spec)
    if not ours or spec.stop:
        return
    has_ingress = any(ours.values())
    rivals = work.jobs if has_ingress else [work.jobs.get(v.job) for v in work.publishers[True]]
    for registration in rivals:
        if registration is None or registration.job == job_key(spec.namespace, spec.id):
            continue
        other = work.versions[registration.job_index].spec
        for port, ingress in ({} if other.stop else _static_ports(other)).items():
            if port in ours and (ingress or ours[port]):
                how = "publishes it on every node" if ingress else "has it as a static port"
                raise Refused(f"port {port} is taken: job {quoted(other.id)} {how}")


def _static_ports(spec: Job) -> dict[int, bool]:
    """Each static port, and whether it is an ingress port."""
    ports = (port for group in spec.groups for _, port in group.ports if port.value)
    return {port.value: port.is_ingress for port in ports}


def _taken(work: Workspace) -> Iterator[tuple[IPv4Network, str]]:
    for network in work.networks:
        yield IPv4Network(network.subnet), f"network {quoted(network.name)}"
    yield IPv4Network(work.cluster.cluster_range), "the cluster range"
    yield IPv4Network(BRIDGE_SUBNET), "kept for bridge mode"
    for peer in work.peers:
        node = work.nodes.get(peer.node_id)
        if node:
            yield IPv4Network(peer.host), f"the address of node {quoted(node.name)}"


def _choose(taken: list[tuple[IPv4Network, str]]) -> IPv4Network:
    space, size = IPv4Network(AUTOMATIC_SUBNETS), 2 ** (32 - AUTOMATIC_PREFIX)
    start = int(space.network_address)
    for other in sorted(each for each, _ in taken):
        if int(other.network_address) >= start + size:
            break
        start = max(start, (int(other.broadcast_address) // size + 1) * size)
    if start > int(space.broadcast_address):
        raise Refused(f"no subnet is left in {space}; give one")
    return IPv4Network((start, AUTOMATIC_PREFIX))
