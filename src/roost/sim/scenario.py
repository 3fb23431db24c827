"""A run's configuration, drawn from its seed.

Each run enables only some kinds of fault, operation and job feature. A few that meet often find
more than all of them spread thin.
"""

from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from roost.core.step import WORK_PER_STEP
from roost.journal.history import SMALLEST_LOG_BYTES
from roost.model.allowances import Allowances
from roost.model.cluster import SchedulerSettings
from roost.model.encryption import stand_in_key
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.model.node import ConfiguredVolume, DriverStatus, Fingerprint
from roost.model.record import MILLISECOND, SECOND
from roost.model.resources import Resources

HEARTBEAT_TIMEOUT_NS = 16 * SECOND
LEASE_S = 3
RACKS = ("r0", "r1", "r2")
VOLUME_NAMES = ("data", "logs")
BIND_PATHS = ("/srv/a", "/srv/b")
NETWORK_NAMES = ("front", "back")
FEATURES = ("ports", "volumes", "canaries", "priorities", "disconnect", "rules", "flaws")
RARER_FEATURES = ("overlay", "images", "overlap", "dependencies")
JOB_NAMES = ("web", "db", "log")
QUEUE_LENGTH = 36
FAULTS = (
    "crash_server",
    "pause_server",
    "fail_commit",
    "restore",
    "partition",
    "break_link",
    "repeat_reports",
    "jump_clock",
    "kill_task",
    "spoil_node",
    "crash_agent",
    "pause_agent",
    "reboot",
)
# Silence calls for fences, and a slow kernel holds them up. Runs with an overlay get more of both.
OVERLAY_FAULTS = ("partition", "silence_for_a_day", "slow_kernel", "abandon_node")
SERVERS_FAULTS = (
    "crash_server",
    "pause_server",
    "cut_off_server",
    "lose_store",
    "lose_answer",
    "delay_commit",
    "false_alarm",
)
_OF_ONE_DISK = ("fail_commit", "restore")
_SMALL_CLUSTER_RANGE = "198.18.0.0/28"  # For six nodes and six services.
_FIRST_DYNAMIC_PORT, _LAST_DYNAMIC_PORT = 20000, 20005  # So few that a careless choice collides.
_DRIVER = DriverStatus(True, True, "Simulated", allowances=Allowances(host_paths=BIND_PATHS))


class Scenario(NamedTuple):
    nodes: tuple[Fingerprint, ...]
    settings: SchedulerSettings
    cluster_range: str
    jobs: int
    features: tuple[str, ...]
    faults: tuple[str, ...]
    fault_count: int
    operation_count: int
    storm_ns: int  # How long faults and operators are at work.
    beat_ns: int  # The server steps at most once in this time, so that commands share commits.
    work_per_step: int
    smallest_log_bytes: int  # A leader takes no snapshot before its log is this long.
    rehearses_passes: bool = False  # To compare each with a whole one, at thrice the cost.

    def describe(self) -> list[str]:
        preempting = ", ".join(self.settings.preempting)
        return [
            *map(_described, self.nodes),
            f"cluster range {self.cluster_range}",
            f"{self.jobs} jobs, with: {', '.join(self.features) or 'nothing special'}",
            f"{self.fault_count} faults, of: {', '.join(dict.fromkeys(self.faults))}",
            f"{self.operation_count} operations in {self.storm_ns // SECOND}s",
            f"scheduler: {self.settings.algorithm}; preempting: {preempting}; "
            f"{self.work_per_step} work a step; a step each {self.beat_ns // MILLISECOND}ms",
        ]


def draw_scenario(seed: int) -> tuple[Scenario, Random]:
    """Also the source of chance for the rest of the run."""
    random = Random(seed)
    scenario = _with_one_server(random)
    if seed % 40 == 10:
        # A few passes a step, so that this short queue is as long as 1,500 jobs at the real budget.
        scenario = scenario._replace(features=(*scenario.features, "queue"), work_per_step=24)
    if seed % 5 == 1:
        scenario = scenario._replace(rehearses_passes=True)
    if seed % 9 == 5:
        scenario = scenario._replace(features=(*scenario.features, "stack"))
    if seed % 13 in (7, 8, 9) and "overlay" in scenario.features:
        scenario = _with_encryption_switched(scenario, has_laggard=seed % 3 == 0)
    if seed % 7 in (1, 2) and "volumes" in scenario.features:
        scenario = _with_moves(scenario, restores=seed % 3 == 0)
    return _with_three_servers(scenario, random) if seed % 4 == 3 else scenario, random


def _with_moves(scenario: Scenario, restores: bool) -> Scenario:
    return scenario._replace(
        features=(*scenario.features, "moves"),
        nodes=tuple(replace(each, copies_as="root", has_rsync=True) for each in scenario.nodes),
        faults=(*scenario.faults, *["restore"] * 2 * restores),
        fault_count=scenario.fault_count + 2,
    )


def _with_encryption_switched(scenario: Scenario, has_laggard: bool) -> Scenario:
    """The laggard is a node that cannot do WireGuard."""
    *nodes, last = scenario.nodes
    nodes.append(replace(last, wireguard_key="") if has_laggard else last)
    return scenario._replace(features=(*scenario.features, "encryption"), nodes=tuple(nodes))


def _with_three_servers(scenario: Scenario, random: Random) -> Scenario:
    own = _some(random, SERVERS_FAULTS, 0.5) or SERVERS_FAULTS
    others = tuple(each for each in scenario.faults if each not in (*SERVERS_FAULTS, *_OF_ONE_DISK))
    return scenario._replace(
        features=(*scenario.features, "servers"),
        faults=own * 2 + others if random.random() < 0.6 else own,
        fault_count=scenario.fault_count + 2,
        smallest_log_bytes=0,
    )


def _with_one_server(random: Random) -> Scenario:
    features = _some(random, FEATURES, 0.55) + _some(random, RARER_FEATURES, 0.35)
    if random.random() < 0.08:  # System jobs that outgrow some nodes, which is rare by chance.
        features = ("canaries", "growth")
    faults = _some(random, FAULTS, 0.35)
    if "overlay" in features:
        faults += _some(random, OVERLAY_FAULTS, 0.6)
    count = random.choice((3, 3, 3, 3, 4, 4, 4, 5, 6, 8))
    everyone = "priorities" in features and random.random() < 0.85
    return Scenario(
        nodes=tuple(_node(random, number, features) for number in range(count)),
        settings=SchedulerSettings(
            random.choice(("binpack", "spread")),
            ("system", "sysbatch", "service", "batch") if everyone else ("system",),
        ),
        cluster_range=_SMALL_CLUSTER_RANGE if random.random() < 0.3 else DEFAULT_CLUSTER_RANGE,
        jobs=random.choice((2, 3) if {"priorities", "dependencies"} & {*features} else (1, 2, 2)),
        features=features,
        faults=faults or ("partition",),
        fault_count=random.randint(1, 6),
        operation_count=random.randint(3, 9),
        storm_ns=random.choice((30, 60, 100)) * SECOND,
        beat_ns=random.choice((300, 1000, 2000, 2000)) * MILLISECOND,
        work_per_step=random.choice((1, 2, 12)) if random.random() < 0.12 else WORK_PER_STEP,
        smallest_log_bytes=random.choice((0, 30_000, SMALLEST_LOG_BYTES)),
    )


def _some(random: Random, choices: Iterable[str], share: float) -> tuple[str, ...]:
    return tuple(each for each in choices if random.random() < share)


def _node(random: Random, number: int, features: tuple[str, ...]) -> Fingerprint:
    volumes = _some(random, VOLUME_NAMES, 0.7) if "volumes" in features else ()
    joins = "overlay" in features and random.random() < 0.88
    return Fingerprint(
        id=f"n{number}",
        name=f"n{number}",
        datacenter="dc2" if "rules" in features and random.random() < 0.2 else "dc1",
        address=f"192.0.2.{number + 1}",
        capacity=Resources(random.choice((300, 400, 600)), random.choice((300, 500)), 10_000),
        drivers=dict.fromkeys(("raw_exec", "docker"), _DRIVER),
        attributes={},
        meta={"rack": random.choice(RACKS)},
        node_pool="spare" if "rules" in features and random.random() < 0.1 else "default",
        min_dynamic_port=_FIRST_DYNAMIC_PORT,
        max_dynamic_port=_LAST_DYNAMIC_PORT,
        volumes={name: ConfiguredVolume(f"/srv/{name}") for name in volumes},
        bridge=joins,
        overlay=joins,
        wireguard_key=stand_in_key(f"n{number}"),
        rolling_restarts=True,
    )


def _described(node: Fingerprint) -> str:
    size = f"{node.capacity.cpu_mhz} MHz, {node.capacity.memory_mb} MB"
    volumes = "".join(f", volume {name}" for name in node.volumes)
    place = f"{node.datacenter}, pool {node.node_pool}, rack {node.meta['rack']}"
    return f"node {node.name}: {size}, {place}{volumes}{', overlay' * node.overlay}"
