"""What a node is told, derived from committed allocations."""

from collections.abc import Iterable
from typing import Literal

from roost.core import disks
from roost.model.allocation import Allocation
from roost.model.job import MigrateStrategy, UpdateStrategy
from roost.model.messages import (
    Assignment,
    Assignments,
    HealthWatch,
    RestartOrder,
    Stamp,
    VolumeOrder,
)
from roost.model.overlay import Overlay
from roost.model.volume import NodeData, Volume
from roost.state.tables import Change, Tables


def assignments(
    state: Tables,
    since: int | None,
    changed: Iterable[Allocation],
    removed: Iterable[str] = (),
    volumes: Iterable[Volume] = (),
    overlay: Overlay | None = None,
    data: NodeData | None = None,
) -> Assignments:
    cluster = state.cluster
    orders = tuple(_assignment(state, each) for each in changed)
    chores = [order for each in volumes if (order := volume_order(each))]
    needed = [each.job_index for each in orders if each.order in ("wait", "run")]
    # A node keeps an allocation's files until both its record and its disk's are gone.
    forgotten = [id for id in dict.fromkeys(removed) if not state.allocations.get(id)]
    return Assignments(
        stamp=Stamp(cluster.id, cluster.epoch, cluster.term, state.index),
        since=since,
        changed=orders,
        # Guards against: a sticky disk is deleted with its allocation's record
        removed=tuple(id for id in forgotten if not state.disks.get(id)),
        kept=tuple(filter(state.disks.get, forgotten)),
        jobs={index: state.versions[index].spec for index in needed},
        volumes=tuple(each for each in chores if each.order != "discard"),
        discards=tuple(each for each in chores if each.order == "discard"),
        overlay=overlay,
        data=data,
    )


def data_on(state: Tables, node_id: str) -> NodeData:
    volumes = tuple(state.volumes_on_node[node_id])
    claims = [each for volume in volumes for each in state.claims_on_volume[volume.id]]
    claims += (each for each in state.binds_on_node[node_id] if not each.volume_id)
    return NodeData(epoch=state.cluster.epoch, volumes=volumes, claims=tuple(claims))


def nodes_with_new_data(state: Tables, changes: Iterable[Change]) -> list[str]:
    """Those whose copy of their volumes' and claims' records is out of date."""
    found = []
    for table, _, old, new in changes:
        if (row := new or old) is None:
            continue
        if table is state.volumes:
            found.append(row.node_id)
        elif table is state.claims:
            volume = state.volumes.get(row.volume_id)
            found.append(volume.node_id if volume else row.bind_node_id)
    return found


def volume_order(volume: Volume) -> VolumeOrder | None:
    if volume.state == "pending":
        return VolumeOrder(volume.id, "create", volume.spec)
    if volume.state == "discarding":
        return VolumeOrder(volume.id, "discard", volume.spec)
    return VolumeOrder(volume.id, "delete", volume.spec) if volume.state == "deleting" else None


def concerns_node(old: Allocation, new: Allocation) -> bool:
    """Whether the node must hear of a change. Most changes are its own reports, coming back."""
    return _told(old) != _told(new)


def _told(each: Allocation) -> tuple[object, ...]:
    done = _withdrawal_done(each)
    return (
        _order(each),
        each.job_index,
        each.watch_id,
        each.skip_shutdown_delay,
        done,
        _restart(each),
    )


def _withdrawal_done(allocation: Allocation) -> int:
    return 0 if allocation.withdrawn_index else allocation.withdrawal


def _restart(allocation: Allocation) -> RestartOrder | None:
    restart = allocation.restart
    if restart is None or restart.stage != "stopping":
        return None
    return RestartOrder(restart.restart_id, restart.task)


def _assignment(state: Tables, allocation: Allocation) -> Assignment:
    return Assignment(
        id=allocation.id,
        job_index=allocation.job_index,
        group=allocation.group,
        slot=allocation.slot,
        ports=allocation.ports,
        order=_order(allocation),
        watch=_watch(state, allocation),
        skip_shutdown_delay=allocation.skip_shutdown_delay,
        volumes=allocation.volumes,
        attachments=allocation.attachments,
        published=allocation.published,
        inherits=disks.sources(state, allocation),
        recreated=disks.predate_job(state, allocation),
        withdrawal_done=_withdrawal_done(allocation),
        restart=_restart(allocation),
    )


def _order(allocation: Allocation) -> Literal["wait", "run", "stop", "lost", "ended"]:
    if allocation.observed.status == "lost":
        return "lost"
    if allocation.ended:
        return "ended"
    if allocation.desired != "run" and not allocation.withdrawn_index:
        return "stop"
    # Guards against: a successor does not wait for its predecessor
    # Guards against: a task starts before its volume is made
    waits = allocation.after or allocation.awaits_volumes
    return "wait" if waits or allocation.awaited_disk else "run"


def _watch(state: Tables, allocation: Allocation) -> HealthWatch | None:
    if not allocation.live or (policy := state.health_policy_of(allocation)) is None:
        return None
    return HealthWatch(
        id=allocation.watch_id,
        use_checks=policy.health_check == "checks",
        min_healthy_ns=policy.min_healthy_time_ns,
        deadline_ns=policy.healthy_deadline_ns,
        needs_ready=allocation.succeeds_ready and bool(allocation.attachments),
        fails_fast=_is_rolled_back_if_unhealthy(state, allocation, policy),
    )


def _is_rolled_back_if_unhealthy(
    state: Tables, allocation: Allocation, policy: UpdateStrategy | MigrateStrategy
) -> bool:
    """With nothing to go back to, an early verdict would only fail a slow first start."""
    if isinstance(policy, MigrateStrategy) or policy.progress_deadline_ns or not policy.auto_revert:
        return False
    stable = next((each for each in state.history(allocation.job) if each.stable), None)
    own = state.versions[allocation.job_index].hashes[allocation.group]
    return stable is not None and stable.hashes.get(allocation.group) != own
