"""Which nodes a group's rules admit, whatever runs on them now."""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from roost.core.place.matrix import Mask, NodeMatrix
from roost.core.place.operators import holds
from roost.model.allowances import RAW_EXEC_FLAG, Need, host_network_flag
from roost.model.container.needs import needs_of_task
from roost.model.job import Affinity, Constraint, Group, Job
from roost.model.network import DEFAULT_HOST_NETWORK
from roost.model.node import Fingerprint
from roost.model.registration import SYSTEM_NAMESPACE
from roost.model.stack_records import stack_key_of

DISTINCT_OPERATORS = ("distinct_hosts", "distinct_property")

# Nomad adds these to a job that it stores, to find a client with a catalogue, a bridge or Vault.
# Here every node has the catalogue, a bridge has a filter of its own, and `vault` is refused.
_ADDED_BY_NOMAD = re.compile(
    r"\$\{attr\.nomad\.service_discovery} = true"
    r"|\$\{attr\.(consul|vault)(\.[\w-]+)?\.version} (semver|version) >= [0-9.]+"
    r"|\$\{attr\.plugins\.cni\.version\.(bridge|firewall|host-local|loopback|portmap)}"
    r" semver >= [0-9.]+"
)


class Filter(NamedTuple):
    rule: str
    admits: Mask
    flag: str = ""  # Of `roost node`, if that is all that a node would need.


def matching(matrix: NodeMatrix, rule: Constraint | Affinity) -> Mask:
    """The rule is tried once for each distinct pair of values, however many nodes there are."""

    def compute() -> Mask:
        left, right = matrix.column(rule.attribute), matrix.column(rule.value)
        width = len(right.values)
        pairs, pair_of_node = np.unique(left.codes * width + right.codes, return_inverse=True)
        verdicts = [
            holds(rule.operator, left.values[pair // width], right.values[pair % width])
            for pair in pairs.tolist()
        ]
        return np.array(verdicts, np.bool_)[pair_of_node]

    return matrix.mask((rule.attribute, rule.operator, rule.value), compute)


def in_pool(matrix: NodeMatrix, job: Job) -> Mask:
    pool = job.node_pool
    return matrix.where(("pool", pool), lambda node: pool in ("all", node.node_pool))


def in_datacenters(matrix: NodeMatrix, job: Job) -> Mask:
    def compute() -> Mask:
        column = matrix.column("${node.datacenter}")
        # Only `*` is special in a datacenter's name.
        globs = [each.replace("[", "[[]").replace("?", "[?]") for each in job.datacenters]
        verdicts = [any(fnmatchcase(name or "", glob) for glob in globs) for name in column.values]
        return np.array(verdicts, np.bool_)[column.codes]

    return matrix.mask(("datacenters", job.datacenters), compute)


def filters(matrix: NodeMatrix, job: Job, group: Group) -> Iterator[Filter]:
    for driver in sorted({task.driver for task in group.tasks}):
        offered = matrix.where(("driver", driver), partial(_offers, driver))
        flag = RAW_EXEC_FLAG if driver == "raw_exec" else ""
        yield Filter(f"missing driver {driver}", offered, flag)
    for asked in dict.fromkeys((t.driver, need) for t in group.tasks for need in needs_of_task(t)):
        stack = stack_key_of(job) if asked[1].kind == "host-path" else ""
        allowed = matrix.where(("allows", stack, *asked), partial(_allows, stack, *asked))
        yield Filter(f"missing {asked[1].flag}", allowed, asked[1].flag)
    is_proxy = job.namespace == SYSTEM_NAMESPACE  # It learns of routes as a peer of the overlay.
    if group.has_namespace or is_proxy:
        ability = "overlay" if group.overlays or group.ingress_ports or is_proxy else "bridge"
        able = matrix.where(ability, attrgetter(ability))
        yield Filter(f"missing {ability} networking", able)
    yield from _host_network_filters(matrix, group)
    of_tasks = (each for task in group.tasks for each in task.constraints)
    for each in (*job.constraints, *group.constraints, *of_tasks):
        rule = f"{each.attribute} {each.operator} {each.value}".strip()
        if each.operator not in DISTINCT_OPERATORS and not _ADDED_BY_NOMAD.fullmatch(rule):
            yield Filter(rule, matching(matrix, each))


def admitted(matrix: NodeMatrix, job: Job, group: Group) -> Mask:
    mask = in_pool(matrix, job) & in_datacenters(matrix, job)
    for each in filters(matrix, job, group):
        mask &= each.admits
    return mask


def _offers(driver: str, node: Fingerprint) -> bool:
    status = node.drivers.get(driver)
    return bool(status and status.detected and status.healthy)


def _allows(stack: str, driver: str, need: Need, node: Fingerprint) -> bool:
    status = node.drivers.get(driver)
    return bool(status and status.allowances.for_stack(stack).meet(need))


def _host_network_filters(matrix: NodeMatrix, group: Group) -> Iterator[Filter]:
    ports = [port for _, port in group.ports if not port.is_ingress]
    for name in sorted({port.host_network for port in ports} - {DEFAULT_HOST_NETWORK}):
        joined = matrix.where(("host network", name), partial(_is_on, name))
        yield Filter(f"missing host network {name}", joined, host_network_flag(name))
    users = defaultdict(list)
    for port in ports:
        for protocol in port.span.protocols:
            users[port.value, protocol].append(port.host_network)
    for (number, _), names in users.items():
        if number and len(names) > 1:
            apart = matrix.where(("apart", *names), partial(_keeps_apart, names))
            yield Filter(f"port {number} needs an address each for {' and '.join(names)}", apart)


def _keeps_apart(names: list[str], node: Fingerprint) -> bool:
    return len(set(map(node.address_on, names))) == len(names)


def _is_on(host_network: str, node: Fingerprint) -> bool:
    return node.address_on(host_network) is not None
