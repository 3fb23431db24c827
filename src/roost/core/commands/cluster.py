"""Commands about the cluster as a whole, and its node pools."""

import re

from roost.core import recovery
from roost.core.commands import acl, namespaces, networks, one_offs
from roost.core.network import fences
from roost.core.workspace import Workspace
from roost.model.cluster import BUILT_IN_POOLS, Cluster, NamespaceSpec, Pool, PoolSpec
from roost.model.commands import (
    BeginTerm,
    CollectGarbage,
    ConfigureScheduler,
    Conflict,
    DeletePool,
    NotFound,
    PutNamespace,
    PutNetwork,
    PutPool,
    Receipt,
    Refused,
)
from roost.model.network import INGRESS, INGRESS_SUBNET
from roost.model.problem import quoted

_BUILT_IN = (
    PoolSpec("all", "Every node of the cluster."),
    PoolSpec("default", "The nodes that name no other pool."),
)


def begin_term(work: Workspace, command: BeginTerm) -> Receipt:
    if work.clusters:
        cluster = work.cluster
        # From the clock, since the same backup may be restored twice.
        epoch = max(cluster.epoch + 1, work.now_ns) if command.restored else cluster.epoch
        work.update(work.clusters, cluster, term=cluster.term + 1, epoch=epoch)
        # Nodes may have addresses that this state never gave out, so each must catch up first.
        for peer in list(work.peers) if command.restored else ():
            fences.fence(work, peer)
    else:
        cluster = Cluster(
            id=work.new_id(),
            token_digest=command.token_digest,
            cluster_range=str(networks.parse_subnet(command.cluster_range, 8, 28)),
            wants_encryption=True,
            encryption="on",
            **work.birth(),
        )
        work.put(work.clusters, cluster)
        acl.enrol_administrator(work)
        networks.put(work, PutNetwork(INGRESS, INGRESS_SUBNET))
    recovery.begin_term(work, command.restored)
    one_offs.end_all(work)
    networks.assign_owners(work)
    if not work.namespaces:
        namespaces.put(
            work, PutNamespace((NamespaceSpec("default", "For jobs that name no other."),))
        )
    for spec in _BUILT_IN:
        ensure_pool(work, spec)
    return Receipt(work.index)


def configure(work: Workspace, command: ConfigureScheduler) -> Receipt:
    cluster = work.cluster
    if command.check_index not in (None, cluster.settings_index):
        raise Conflict(
            f"the settings have changed since, and their index is {cluster.settings_index}"
        )
    work.update(work.clusters, cluster, settings=command.settings, settings_index=work.index)
    return Receipt(work.index)


def collect_garbage(work: Workspace, command: CollectGarbage) -> Receipt:
    work.update(work.clusters, work.cluster, collected_ns=work.now_ns)
    return Receipt(work.index)


def ensure_pool(work: Workspace, spec: PoolSpec) -> None:
    if not work.pools.get(spec.name):
        work.put(work.pools, Pool(spec=spec, **work.birth()))


def check_holds_nodes(work: Workspace, name: str) -> None:
    if name == "all":
        raise Refused('every node is in the node pool "all"; name another')
    if not work.pools.get(name):
        raise NotFound(f"node pool {quoted(name)} not found; `roost node pool apply` creates one")


def put_pool(work: Workspace, command: PutPool) -> Receipt:
    name = command.spec.name
    _check_not_built_in(name)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", name):
        raise Refused(f"a pool's name is up to 128 letters, digits, - and _, not {quoted(name)}")
    ensure_pool(work, command.spec)
    work.update(work.pools, work.pools[name], spec=command.spec)
    return Receipt(work.index)


def delete_pool(work: Workspace, command: DeletePool) -> Receipt:
    name = command.name
    _check_not_built_in(name)
    pool = work.pools.get(name)
    if pool is None:
        raise NotFound(f"node pool {quoted(name)} not found")
    for node in work.nodes:
        if node.fingerprint.node_pool == name:
            raise Refused(f"node pool {quoted(name)} still has the node {quoted(node.name)}")
    for registration in work.jobs:
        spec = work.versions[registration.job_index].spec
        if spec.node_pool == name and not spec.stop:
            # Unnamed, since the right to delete a pool is no right to read a namespace.
            raise Refused(
                f"node pool {quoted(name)} still has a job; /v1/node/pool/{name}/jobs lists them"
            )
    work.delete(work.pools, pool)
    return Receipt(work.index)


def _check_not_built_in(name: str) -> None:
    if name in BUILT_IN_POOLS:
        raise Refused(f"node pool {quoted(name)} is built in, and cannot be changed")
