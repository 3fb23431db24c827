"""Commands about overlay networks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv4Network

from roost.core.commands import namespaces
from roost.core.network import encryption, fences, pools
from roost.core.workspace import Workspace
from roost.model.commands import (
    DeleteNetwork,
    NoteApplied,
    NotFound,
    PutNetwork,
    Receipt,
    Refused,
    SetEncryption,
)
from roost.model.job import Job, Port
from roost.model.network import (
    AUTOMATIC_SUBNETS,
    BRIDGE_SUBNET,
    EVERY_NAMESPACE,
    INGRESS,
    NETWORK_NAME,
    OverlayNetwork,
    address_text,
    not_shared,
)
from roost.model.node import Node
from roost.model.ports import clashes
from roost.model.problem import quoted
from roost.model.registration import job_key, job_name_for, split_job_key
from roost.model.stack import STACK_META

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
    if (command.share, command.unshare) != (None, None) and not work.networks.get(name):
        raise NotFound(f"network {quoted(name)} not found")
    network = work.networks.get(name) or _create(work, command, subnet)
    if not network.admits(command.namespace):
        raise Refused(not_shared(name, command.namespace))
    if subnet and str(subnet) != network.subnet:
        raise Refused(f"network {quoted(name)} exists with the subnet {network.subnet}")
    return Receipt(_update(work, network, command).modify_index)


def _create(work: Workspace, command: PutNetwork, subnet: IPv4Network | None) -> OverlayNetwork:
    owner = "" if command.name == INGRESS else command.namespace
    if owner:
        namespaces.check_exists(work, owner)
    taken = [_addresses(each) for each, _ in _taken(work)]
    if subnet is None:
        subnet = _choose(taken)
    first, last = _addresses(str(subnet))
    for (other, user), (start, end) in zip(_taken(work), taken, strict=True):
        if start <= last and first <= end:
            named = _user_for(command.namespace, user)
            raise Refused(f"the subnet {subnet} overlaps {IPv4Network(other)}, which is {named}")
    # From the index, so that a silent node never takes a new network for one that was removed.
    vnis = {each.vni for each in work.networks}
    candidates = (_FIRST_VNI + (work.index + step) % _VNIS for step in range(_VNIS))
    vni = next(each for each in candidates if each not in vnis)
    network = OverlayNetwork(
        name=command.name, subnet=str(subnet), vni=vni, namespace=owner, **work.birth()
    )
    return work.put(work.networks, network)


def _update(work: Workspace, network: OverlayNetwork, command: PutNetwork) -> OverlayNetwork:
    name = quoted(network.name)
    internal = network.internal if command.internal is None else command.internal
    named = network.shared_with if command.shared_with is None else command.shared_with
    wanted = {*named, *(command.share or ())} - {network.namespace, *(command.unshare or ())}
    guests = tuple(sorted(wanted))
    if (internal, guests) == (network.internal, network.shared_with):
        return network
    if network.name == INGRESS:
        raise Refused(f"network {name} carries every namespace's published ports, and nothing else")
    if command.namespace != network.namespace:
        raise Refused(f"network {name} belongs to another namespace, which alone can change it")
    for each in sorted(set(guests) - {EVERY_NAMESPACE, *network.shared_with}):
        namespaces.check_exists(work, each)
    network = work.update(work.networks, network, internal=internal, shared_with=guests)
    for namespace in sorted({split_job_key(job)[0] for job in holders(work, network)}):
        if not network.admits(namespace):
            raise Refused(
                f"namespace {quoted(namespace)} still has addresses on network {name}; "
                "stop its jobs there first"
            )
    return network


def set_encryption(work: Workspace, command: SetEncryption) -> Receipt:
    encryption.ask_for(work, command.wanted)
    return Receipt(work.index)


def note_applied(work: Workspace, command: NoteApplied) -> Receipt:
    encryption.note_applied(work, command)
    fences.note_applied(work, command)
    by_all = min(fences.behind_in_touch(work, command).values(), default=command.index)
    for each in list(work.withdrawing[True]):
        # Guards against: a replica is stopped before the balancers know
        if each.withdrawn_index <= by_all:
            work.update(work.allocations, each, withdrawn_index=0)
    return Receipt(work.index)


def delete(work: Workspace, command: DeleteNetwork) -> Receipt:
    network = work.networks.get(command.name)
    if network is None or command.owner not in (None, network.namespace):
        raise NotFound(f"network {quoted(command.name)} not found")
    if jobs := holders(work, network):
        reader = network.namespace or "default"
        names = ", ".join(sorted({job_name_for(reader, job) for job in jobs})[:5])
        lost = " (a lost node's addresses are freed when it returns or is purged)"
        hint = lost if work.lease_counts[network.name, "quarantined"] else ""
        raise Refused(f"network {quoted(network.name)} is in use by {names}{hint}")
    for lease in list(work.leases_in_pool[network.name]):
        work.delete(work.leases, lease)
    work.delete(work.networks, network)
    return Receipt(work.index)


def holders(work: Workspace, network: OverlayNetwork) -> set[str]:
    leases = (each for each in work.leases_in_pool[network.name] if each.state != "free")
    return {work.allocations[each.holder].job for each in leases}


def assign_owners(work: Workspace) -> None:
    """Migrates the networks of the first release, which had none.

    One that is named after a stack goes to that stack's namespace, and any other to `default`. It
    is shared with every namespace that has a job for it, in any version that could run again.
    """
    unowned = [each for each in work.networks if not each.namespace and each.name != INGRESS]
    users: defaultdict[str, list[Job]] = defaultdict(list)
    for version in sorted(work.versions, key=lambda each: each.create_index) if unowned else ():
        for name in {name for group in version.spec.groups for name in group.overlays}:
            users[name].append(version.spec)
    for network in unowned:
        stacks = (each for each in users[network.name] if STACK_META in each.meta)
        makers = (e.namespace for e in stacks if network.name.startswith(f"{e.meta[STACK_META]}_"))
        owner = next(makers, "default")
        guests = sorted({each.namespace for each in users[network.name]} - {owner})
        work.update(work.networks, network, namespace=owner, shared_with=tuple(guests))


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


def check_networks(work: Workspace, spec: Job) -> None:
    """One that does not exist yet is waited for, and checked when the job is placed."""
    for name in () if spec.stop else (name for group in spec.groups for name in group.overlays):
        network = work.networks.get(name)
        if network and not network.admits(spec.namespace):
            raise Refused(not_shared(name, spec.namespace))


def check_ports(work: Workspace, spec: Job) -> None:
    """An ingress port answers on every node, so no other job can have it in any way."""
    ours, job = static_ports(spec), job_key(spec.namespace, spec.id)
    _check_addresses(work, spec, job)
    if not ours:
        return
    versions = (v for port in ours for n in port.span.numbers for v in work.versions_with_port[n])
    rivals = map(work.jobs.get, {each.job for each in versions})
    specs = {e.job: work.versions[e.job_index].spec for e in rivals if e} | {job: spec}
    held = [((key, port), port.span) for key in sorted(specs) for port in static_ports(specs[key])]
    for first, second, shared in clashes(held):
        (own, port), (rival, theirs) = (first, second) if first[0] == job else (second, first)
        if own == job != rival and (port.is_ingress or theirs.is_ingress):
            how = "publishes it on every node" if theirs.is_ingress else "has it as a static port"
            raise Refused(f"port {shared} is taken: {job_name_for(job, rival)} {how}")


def _check_addresses(work: Workspace, spec: Job, job: str) -> None:
    for name, address in (each for group in spec.groups for each in group.fixed_addresses.items()):
        text, network = address_text(address), work.networks.get(name)
        if network and address not in pools.addresses_of(work, name):
            raise Refused(
                f"the address {text} is not in the network {quoted(name)} ({network.subnet})"
            )
        others = (v for v in work.versions_fixing[name] if v.job != job)
        for rival in (each for each in others if each is work.current_version(each.job)):
            if any(group.fixed_addresses.get(name) == address for group in rival.spec.groups):
                raise Refused(f"the address {text} is taken: {job_name_for(job, rival.job)} has it")


def static_ports(spec: Job) -> list[Port]:
    groups = () if spec.stop else spec.groups
    return [port for group in groups for _, port in group.ports if port.value]


def _taken(work: Workspace) -> Iterator[tuple[str, OverlayNetwork | Node | str]]:
    """Each subnet or address, and what has it."""
    yield from ((network.subnet, network) for network in work.networks)
    yield work.cluster.cluster_range, "the cluster range"
    yield BRIDGE_SUBNET, "kept for bridge mode"
    yield from ((peer.host, node) for peer in work.peers if (node := work.nodes.get(peer.node_id)))


def _user_for(namespace: str, user: OverlayNetwork | Node | str) -> str:
    if isinstance(user, OverlayNetwork):
        return f"network {quoted(user.name)}" if user.admits(namespace) else "another namespace's"
    return f"the address of node {quoted(user.name)}" if isinstance(user, Node) else user


@lru_cache(maxsize=2**16)
def _addresses(subnet: str) -> tuple[int, int]:
    """The first and the last."""
    network = IPv4Network(subnet)
    return int(network.network_address), int(network.broadcast_address)


def _choose(taken: list[tuple[int, int]]) -> IPv4Network:
    space, size = IPv4Network(AUTOMATIC_SUBNETS), 2 ** (32 - AUTOMATIC_PREFIX)
    start = int(space.network_address)
    for first, last in sorted(taken):
        if first >= start + size:
            break
        start = max(start, (last // size + 1) * size)
    if start > int(space.broadcast_address):
        raise Refused(f"no subnet is left in {space}; give one")
    return IPv4Network((start, AUTOMATIC_PREFIX))
