"""Operators, who read the committed state and then act on it at a bad moment."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from random import Random
from typing import TypeVar

from msgspec.structs import replace

from roost.core.backups.contents import source_of
from roost.core.rebalance.plan import plan_moves
from roost.core.slices import at_once
from roost.formats.nomad import decode_job
from roost.model import commands
from roost.model.backup import Listed, NoteRepository, Outcome, RestoreBackup, Scope
from roost.model.commands import Command, Refused, Result
from roost.model.deployment import Deployment
from roost.model.job import Group
from roost.model.node import DrainSpec
from roost.model.record import SECOND
from roost.model.registration import job_key
from roost.model.restart import RestartSpec
from roost.model.volume import VolumeSpec
from roost.sim.scenario import NETWORK_NAMES, QUEUE_LENGTH, VOLUME_NAMES, Scenario
from roost.sim.servers import Servers
from roost.sim.stacks import StackOperator
from roost.sim.trace import Trace, named
from roost.sim.workload import Document, Workload

T = TypeVar("T")


class _NoSubject(Exception):
    """There is nothing to do this to."""


class Operators:
    def __init__(self, servers: Servers, random: Random, trace: Trace, scenario: Scenario) -> None:
        self._servers, self._random, self._trace = servers, random, trace
        self._workload = Workload(random, scenario.features)
        self._documents: dict[str, Document] = {}
        volumes = "volumes" in scenario.features
        overlay = "overlay" in scenario.features
        weights: dict[Callable[[], None], int] = {
            self._update: 14,
            self._scale: 4,
            self._promote: 8,
            self._pause: 3,
            self._fail: 2,
            self._revert: 1,
            self._evaluate: 1,
            self._stop_job: 2,
            self._stop_allocation: 2,
            self._restart: 8,
            self._cancel_restarts: 1,
            self._drain: 6,
            self._end_drain: 3,
            self._set_eligibility: 1,
            self._purge_node: 1,
            self._collect_garbage: 2,
            self._create_volume: 2 * volumes,
            self._delete_volume: 2 * volumes,
            self._delete_claim: 2 * volumes,
            self._create_network: 3 * overlay,
            self._delete_network: 2 * overlay,
        }
        # Each run has its own habits.
        self._habits = [each for each, w in weights.items() for _ in range(w * random.randrange(3))]
        self._habits += [self._update] * (40 if "growth" in scenario.features else 1)
        self.stack: StackOperator | None = None
        if "stack" in scenario.features:
            stack = self.stack = StackOperator(servers, random, scenario.features, self.send)
            self._habits += [stack.deploy, stack.deploy, stack.roll_back, stack.remove] * 10

    def send(self, command: Command, text: str, job: str = "") -> None:
        def reply(result: Result) -> None:
            if isinstance(result, Refused):
                self._trace.note(f"refused to {text}: {result}", job)

        if leader := self._servers.leader:
            self._trace.note(f"operator: {text}", job)
            leader.execute(command, reply)

    def submit(self, name: str) -> None:
        self._register(self._workload.job(name))

    def create_network(self, name: str) -> None:
        """Two networks may want one subnet, and a name may come back with another."""
        third = NETWORK_NAMES.index(name) if self._maybe(0.9) else 0
        subnet = f"10.200.{third}.0/{self._random.choice((30, 30, 29))}"
        self.send(commands.PutNetwork(name, subnet), f"create the network {name}, {subnet}")

    def switch_encryption(self) -> None:
        wanted = not any(each.wants_encryption for each in self._servers.newest.state.clusters)
        self.send(commands.SetEncryption(wanted), f"turn encryption {'on' if wanted else 'off'}")

    def crowd_replicas(self) -> None:
        """Run a service of many small replicas while few nodes take work."""
        nodes = [each.id for each in self._servers.newest.state.nodes]
        for node in self._random.sample(nodes, max(len(nodes) - self._random.choice((1, 2)), 0)):
            self.send(commands.SetEligibility(node, False), f"make {node} ineligible")
        self._register(self._workload.small_service("many"))

    def submit_database(self) -> None:
        self._register(self._workload.database("store"))

    def move_data(self) -> None:
        with suppress(_NoSubject):
            others = [self._evacuate, self._cancel_move, self._restore_volume, self._restore_volume]
            self._random.choice([self._move_volume] * 6 + others)()

    def queue_up(self) -> None:
        shapes = self._workload.queue_shapes()
        for number in range(QUEUE_LENGTH):
            self._send_job(self._workload.queued(f"q{number}", self._random.choice(shapes)))

    def submit_small_job(self) -> None:
        self._send_job(self._workload.small_batch_job("small"))

    def rebalance(self) -> bool:
        """Returns whether there was anything to move. Call while no step is under way."""
        server = self._servers.newest
        work, jobs = server.core.work, [each.job for each in server.state.jobs]
        plan = at_once(plan_moves(work, jobs, server.wall.now_ns))
        if plan.moves:
            trips = ", ".join(f"{named(each)} to {move.node_name}" for each, move in plan.moves)
            moves = {each.id: move for each, move in plan.moves}
            self.send(commands.MoveAllocations(moves), f"rebalance {trips}")
        return bool(plan.moves)

    def call_off_moves(self) -> None:
        jobs = tuple(each.job for each in self._servers.newest.state.jobs)
        self.send(commands.CallOffMoves(jobs), "call off the rebalance")

    def act(self) -> None:
        for _ in range(5):
            with suppress(_NoSubject):
                self._random.choice(self._habits)()
                return

    def _any(self, subjects: Iterable[T]) -> T:
        if found := list(subjects):
            return self._random.choice(found)
        raise _NoSubject

    def _maybe(self, share: float) -> bool:
        return self._random.random() < share

    def _job(self) -> str:
        return self._any(self._servers.newest.state.jobs).job

    def _node(self) -> str:
        """Busy ones more often."""
        state = self._servers.newest.state
        busy = [each.node_id for each in state.allocations if each.live]
        return self._any([*(each.id for each in state.nodes), *busy])

    def _deployments(self) -> list[Deployment]:
        return [each for each in self._servers.newest.state.deployments if each.active]

    def _register(self, document: Document) -> None:
        """It may be edited later."""
        self._documents[job_key("default", document["ID"])] = document
        self._send_job(document)

    def _send_job(self, document: Document) -> None:
        spec = decode_job(document)
        job = job_key(spec.namespace, spec.id)
        groups = "; ".join(map(_described, spec.groups))
        text = f"run {spec.type} job {spec.id} at priority {spec.priority}: {groups}"
        self.send(commands.RegisterJob(spec), text, job)

    def _update(self) -> None:
        self._register(self._workload.edited(self._any(self._documents.values())))

    def _scale(self) -> None:
        job, count = self._job(), self._random.choice((0, 1, 1, 2, 3, 5))
        self.send(commands.ScaleJob(job, "a", count), f"scale {job} to {count}", job)

    def _promote(self) -> None:
        found = (d for d in self._deployments() if any(g.unpromoted for g in d.groups.values()))
        each = self._any(found)
        groups = ("a",) if self._maybe(0.3) else None
        self.send(commands.PromoteDeployment(each.id, groups), f"promote {each.job}", each.job)

    def _pause(self) -> None:
        each = self._any(self._deployments())
        pause = each.status == "running"
        text = f"{'pause' if pause else 'resume'} the deployment of {each.job}"
        self.send(commands.PauseDeployment(each.id, pause), text, each.job)

    def _fail(self) -> None:
        each = self._any(self._deployments())
        self.send(commands.FailDeployment(each.id), f"fail the deployment of {each.job}", each.job)

    def _revert(self) -> None:
        job = self._job()
        number = self._any(self._servers.newest.state.history(job)[1:]).number
        self.send(commands.RevertJob(job, number), f"revert {job} to version {number}", job)

    def _evaluate(self) -> None:
        job = self._job()
        self.send(commands.EvaluateJob(job, True), f"force {job} to be rescheduled", job)

    def _stop_job(self) -> None:
        job, purge = self._job(), self._maybe(0.5)
        command = commands.StopJob(job, purge, self._maybe(0.3), keep_claims=self._maybe(0.3))
        self.send(command, f"{'purge' if purge else 'stop'} {job}", job)
        if self._maybe(0.5) and job in self._documents:
            self._register(self._documents[job])

    def _stop_allocation(self) -> None:
        each = self._any(each for each in self._servers.newest.state.allocations if each.current)
        self.send(commands.StopAllocation(each.id), f"stop {named(each)}", each.job)

    def _restart(self) -> None:
        job, spec = self._job(), RestartSpec(batch_size=self._random.choice((1, 1, 2)))
        command = commands.RestartJob(job, f"{self._random.getrandbits(64):x}", spec)
        self.send(command, f"restart {job}, {spec.batch_size} at a time", job)

    def _cancel_restarts(self) -> None:
        job = self._any(self._servers.newest.state.restarts).job
        self.send(commands.CancelRestarts(job), f"cancel the restart of {job}", job)

    def _drain(self) -> None:
        node, deadline_s = self._node(), self._random.choice((-1, 0, 0, 10, 60))
        spec = DrainSpec(deadline_s * SECOND, ignore_system_jobs=self._maybe(0.3))
        self.send(commands.DrainNode(node, spec), f"drain {node}, deadline {deadline_s}s")

    def _end_drain(self) -> None:
        node = self._any(each for each in self._servers.newest.state.nodes if not each.eligible).id
        self.send(commands.DrainNode(node, None, mark_eligible=True), f"put {node} back to work")

    def _set_eligibility(self) -> None:
        node = self._node()
        self.send(commands.SetEligibility(node, False), f"make {node} ineligible")

    def _purge_node(self) -> None:
        node = self._node()
        self.send(commands.PurgeNode(node), f"purge {node}")

    def _collect_garbage(self) -> None:
        self.send(commands.CollectGarbage(), "collect garbage")

    def _create_volume(self) -> None:
        name = self._random.choice(VOLUME_NAMES)
        self.send(commands.PutVolume(VolumeSpec(name=name)), f"create a volume {name}")

    def _delete_volume(self) -> None:
        each = self._any(v for v in self._servers.newest.state.volumes if v.origin == "created")
        text = f"delete the volume {each.spec.name} on {each.node_id}"
        self.send(commands.DeleteVolume(each.id, force=self._maybe(0.5)), text)

    def _move_volume(self) -> None:
        state = self._servers.newest.state
        each = self._any(v for v in state.volumes if v.origin == "created" and v.has_data)
        node = self._any(n.id for n in state.nodes if n.id != each.node_id)
        command = commands.MoveVolume(f"{self._random.getrandbits(64):x}", each.id, node)
        self.send(command, f"move the volume {each.spec.name} from {each.node_id} to {node}")

    def _restore_volume(self) -> None:
        """The repository is found to have a backup of it."""
        state, id = self._servers.newest.state, f"{self._random.getrandbits(64):x}"
        each = self._any(v for v in state.volumes if v.origin == "created" and v.has_data)
        part = replace(source_of(state, each).archive, snapshot_id=id)
        found = Listed(id, Scope("cluster"), "", Outcome(archives=(part,), snapshot_id=id))
        self.send(NoteRepository((found,)), "list the backups")
        node, name = self._node() * self._maybe(0.6), "spare" * self._maybe(0.2)
        command = RestoreBackup(id=id, backup_id=id, new_name=name, node_id=node, replace=True)
        self.send(
            command, f"restore {each.spec.name} as {name or 'itself'} on {node or 'any node'}"
        )

    def _cancel_move(self) -> None:
        each = self._any(self._servers.newest.state.active_moves[True])
        self.send(commands.CancelVolumeMove(each.id), f"cancel the move of {each.copies[0].name}")

    def _evacuate(self) -> None:
        node, deadline_s = self._node(), self._random.choice((0, 0, 10))
        spec = DrainSpec(deadline_s * SECOND, move_volumes=True)
        self.send(commands.DrainNode(node, spec), f"drain {node} of volumes, in {deadline_s}s")

    def _delete_claim(self) -> None:
        each = self._any(self._servers.newest.state.claims)
        text = f"delete the claim of {each.job} {each.group}[{each.slot}]"
        self.send(commands.DeleteClaim(each.id), text, each.job)

    def _create_network(self) -> None:
        networks = self._servers.newest.state.networks
        self.create_network(self._any(name for name in NETWORK_NAMES if not networks.get(name)))

    def _delete_network(self) -> None:
        name = self._any(self._servers.newest.state.networks).name
        self.send(commands.DeleteNetwork(name), f"remove the network {name}")


def _described(group: Group) -> str:
    task = group.tasks[0]
    parts = [
        f"{group.count} x {group.name}",
        f"release {task.env['RELEASE']} ({task.env['FATE']})",
        f"{task.resources.cpu} MHz {task.resources.memory_mb} MB",
        *(f"port {p.value}" for _, p in group.ports if p.value and not p.is_ingress),
        *([f"image {task.config['image']}"] if task.runs_image else ()),
        *(f"once {each.job} is {each.condition}" for each in group.depends_on),
        *(f"network {name}" for name in group.overlays),
        *(f"service {name}" for name in group.service_names),
        *(f"ingress {port.value or 'dynamic'}" for port in group.ingress_ports),
        *(f"{rule.attribute} {rule.operator} {rule.value}".strip() for rule in group.constraints),
        *(
            f"{v.provision or 'sticky' * v.sticky} {v.access_mode} {v.source}".strip()
            for v in group.volumes.values()
        ),
    ]
    if update := group.update:
        parts.append(f"max_parallel {update.max_parallel} canary {update.canary} {update.order}")
    if policy := group.disconnect:
        parts.append(f"lost_after {policy.lost_after_ns // SECOND}s replace {policy.replace}")
    return ", ".join(parts)
