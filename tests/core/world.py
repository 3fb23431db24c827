"""A cluster of the core alone. Tests play the nodes and the clock."""

from collections import Counter
from random import Random

import msgspec

from roost.core.preview import explain_job, plan_job
from roost.core.step import Core
from roost.core.versions import latest_recount
from roost.formats.nomad import decode_job, review_job
from roost.model import commands
from roost.model.duration import parse_duration
from roost.model.encryption import stand_in_key
from roost.model.messages import AllocationReport, Health, VolumeReport
from roost.model.node import DrainSpec, DriverStatus, Fingerprint
from roost.model.record import HOUR
from roost.model.resources import Resources
from roost.model.task_state import TaskEvent, TaskState
from roost.model.volume import VolumeSpec
from roost.sim.checkers.whole_pass import CHECKED_CONTROLLERS
from roost.state import codec
from roost.state.committed import Committed

NO_DEPLOYMENT = {"MaxParallel": 0}
NO_RESCHEDULE = {"Attempts": 0, "Unlimited": False}


def ns(duration):
    return parse_duration(duration)


def group(name="g", count=1, release=1, cpu=100, memory=100, driver="raw_exec", task=(), **more):
    """Changing `release` forces a replacement. Other keywords are as in Nomad's JSON."""
    main = {
        "Name": "main",
        "Driver": driver,
        "Config": {"image": "app"} if driver == "docker" else {"command": "serve"},
        "Env": {"RELEASE": str(release)},
        "Resources": {"CPU": cpu, "MemoryMB": memory},
        **dict(task),
    }
    return {"Name": name, "Count": count, "Tasks": [main], **more}


def job(name="web", type="service", priority=50, groups=None, top=(), **options):
    document = {"ID": name, "Type": type, "Priority": priority, **dict(top)}
    return decode_job(document | {"TaskGroups": groups or [group(**options)]})


def review(spec):
    return review_job(msgspec.to_builtins(spec))


def rule(attribute, operator="=", value="", **more):
    return {"LTarget": attribute, "Operand": operator, "RTarget": value, **more}


def on(*nodes):
    return [rule("${node.unique.name}", "regexp", f"^({'|'.join(nodes)})$")]


def prefers(*nodes):
    return [on(*nodes)[0] | {"Weight": 100}]


def static_port(number):
    return [{"ReservedPorts": [{"Label": "main", "Value": number}]}]


def retry(delay="5s", function="constant", **more):
    return {"Delay": ns(delay), "DelayFunction": function, "Unlimited": True, **more}


def volume(source="data", sticky=True, **more):
    return {"data": {"Type": "host", "Source": source, "Sticky": sticky, **more}}


def disconnect(lost_after="10m", **more):
    return {"LostAfter": ns(lost_after), **more}


ONE_PER_NODE = [rule("", "distinct_hosts", "true")]


def fingerprint(name, cpu=1000, memory=1000, disk=100_000, datacenter="dc1", meta=(), **more):
    return Fingerprint(
        id=name,
        name=name,
        datacenter=datacenter,
        address="192.0.2.1",
        capacity=Resources(cpu, memory, disk),
        drivers=dict.fromkeys(("raw_exec", "docker"), DriverStatus(True, True, "")),
        attributes={},
        meta=dict(meta),
        **{"wireguard_key": stand_in_key(name)} | more,
    )


class World:
    def __init__(self, founding=None, **core_options):
        self.now_ns = 1000 * HOUR
        self.state = Committed()
        self.journal = []
        self._founding = founding or commands.BeginTerm("")
        self._core_options = {"controllers": CHECKED_CONTROLLERS} | core_options
        self.restart()

    def restart(self):
        """A new leader, which knows only what the journal holds."""
        self.state = Committed()
        for entry in self.journal:
            self.state.apply(codec.decode(entry, self.state))
        self.core = Core(self.state, Random(len(self.journal)), **self._core_options)
        self._applied = {}
        self.do(self._founding)

    def restore_snapshot(self):
        self.journal = list(codec.encode_in_parts(self.state.snapshot()))
        self.restart()

    def step(self, *batch):
        """Exactly one step."""
        step = self.core.step(batch, self.now_ns)
        for _, error in step.faults:
            raise error
        if step.batch:
            self.journal.append(codec.encode(step.batch))
            self.state.apply(step.batch)
        return step

    def do(self, *batch):
        """Commands, and the steps that follow. Returns the last receipt, or raises a refusal."""
        results = self.step(*batch).results
        for _ in range(1000):
            if not self.core.busy:
                break
            self.step()
        assert not self.core.busy, "the core never comes to rest"
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results[-1] if results else None

    def wait(self, duration):
        """Let time pass, with a step at each timer and at no other moment."""
        end_ns = self.now_ns + ns(duration)
        while (at_ns := self.core.next_timer_ns) and at_ns <= end_ns:
            self.now_ns = max(self.now_ns, at_ns)
            self.do()
        self.now_ns = end_ns

    def decisions(self):
        return dict(self.state.allocations.rows), dict(self.state.deployments.rows)

    def check_nothing_was_missed(self):
        before = self.decisions()
        self.core.wake_everything()
        self.do()
        assert self.decisions() == before, "a wake-up was missed"

    # Operators

    def submit(self, spec, **options):
        return self.do(commands.RegisterJob(spec, **options))

    def deploy(self, spec):
        self.submit(spec)
        self.settle()
        return self.live(spec.id)

    def stop(self, name="web", purge=False):
        return self.do(commands.StopJob(f"default/{name}", purge))

    def scale(self, count, name="web", **options):
        return self.do(commands.ScaleJob(f"default/{name}", "g", count, **options))

    def promote(self, name="web"):
        return self.do(commands.PromoteDeployment(self.deployment(name).id))

    def pause(self, paused=True, name="web"):
        return self.do(commands.PauseDeployment(self.deployment(name).id, paused))

    def drain(self, name, deadline="1h", **spec):
        self.do(commands.DrainNode(name, DrainSpec(ns(deadline), **spec)))

    def set_eligible(self, name, eligible):
        self.do(commands.SetEligibility(name, eligible))

    def collect_garbage(self):
        self.wait("1s")
        self.do(commands.CollectGarbage())
        self.wait("1s")

    def add_volume(self, node, name="data", **spec):
        volume_id = self.do(
            commands.PutVolume(VolumeSpec(name=name, **spec), node_id=node)
        ).volume_id
        report = VolumeReport(volume_id, "created", f"/volumes/{volume_id}")
        self.do(commands.ReportAllocations(node, (), (report,)))
        return volume_id

    def plan(self, spec):
        return _finish(plan_job(self.core.work, commands.RegisterJob(spec), self.now_ns))

    def explain(self, name="web"):
        return _finish(explain_job(self.core.work, f"default/{name}", self.now_ns))

    def why(self, name="web"):
        return " ".join(reason.text for reason in self.explain(name).reasons)

    # Nodes

    def add_nodes(self, *names, **options):
        self.do(*(commands.RegisterNode(fingerprint(name, **options)) for name in names))

    def silence(self, *names):
        self.do(*map(commands.NoteSilence, names))

    def revive(self, name):
        self.do(commands.RegisterNode(self.state.nodes[name].fingerprint))

    def report_of(self, allocation, status, healthy=None, tasks=None, ready=True):
        allocation = self.fresh(allocation)
        watch_id = allocation.watch_id
        tasks = (
            tasks
            or allocation.observed.tasks
            or {"main": TaskState("running", started_ns=self.now_ns)}
        )
        health = None if healthy is None else Health(watch_id, healthy, self.now_ns)
        report = AllocationReport(
            id=allocation.id,
            status=status,
            tasks=tasks,
            health=health,
            ready=ready and status == "running",
            passing=ready and status == "running",
            has_images=status != "failed",
        )
        return commands.ReportAllocations(allocation.node_id, (report,))

    def report(self, status, *allocations, **more):
        self.do(*(self.report_of(each, status, **more) for each in allocations))

    def fetch(self, *allocations):
        """Their nodes have pulled their images, and started nothing."""
        self.report("pending", *allocations, tasks={"main": TaskState()})

    def fail(self, *allocations):
        for each in allocations:
            self.crash(each, status="failed")

    def crash(self, allocation, times=1, status="running"):
        """Its task exits with an error, and restarts in place unless `status` says otherwise."""
        before = (self.fresh(allocation).observed.tasks or {}).get("main", TaskState())
        task = TaskState(
            failures=before.failures + times,
            restarts=before.restarts + times,
            started_ns=self.now_ns,
            events=(TaskEvent("Terminated", self.now_ns, "Exit Code: 1", 1),),
        )
        self.report(status, allocation, tasks={"main": task})

    def acknowledge(self, *names):
        """These nodes, or all ready ones, have applied the overlay as it stands."""
        names = names or [node.id for node in self.state.nodes if node.status == "ready"]
        self._applied |= dict.fromkeys(names, self.state.index)
        behind = {each.node_id: self._applied.get(each.node_id, 0) for each in self.state.peers}
        self.do(commands.NoteApplied(self.state.index, behind))

    def obey(self, healthy=True):
        """Every ready node does as it was told, once. Returns whether there was anything to do."""
        if self.state.peers:
            self.acknowledge()
        reports = []
        for each in self.state.allocations:
            if each.ended or self.state.nodes[each.node_id].status != "ready":
                continue
            if each.after or (each.awaited_disk and each.live):
                if each.fetches_first and not each.observed.has_images:
                    reports.append(self.report_of(each, "pending", tasks={"main": TaskState()}))
                continue
            unjudged = healthy is not None and each.watch_id and each.health.verdict is None
            if each.desired != "run":
                reports.append(self.report_of(each, "complete"))
            elif each.observed.status != "running" or unjudged:
                reports.append(self.report_of(each, "running", healthy))
        self.do(*reports)
        return bool(reports)

    def settle(self, healthy=True):
        for _ in range(1000):
            if not self.obey(healthy):
                return
        raise AssertionError("the cluster never settles")

    # Questions

    def fresh(self, allocation):
        return self.state.allocations[allocation.id]

    def allocations(self, name="web", **match):
        found = self.state.allocations_of_job[f"default/{name}"]
        found = [a for a in found if all(getattr(a, key) == match[key] for key in match)]
        return sorted(found, key=lambda each: (each.group, each.slot, each.create_index))

    def live(self, name="web", **match):
        return self.allocations(name, live=True, **match)

    def nodes_of(self, name="web", **match):
        return sorted(each.node_id for each in self.live(name, **match))

    def load(self, name="web"):
        return dict(Counter(self.nodes_of(name)))

    def versions_of(self, name="web"):
        versions = (self.state.versions[each.job_index] for each in self.live(name))
        return [latest_recount(self.state, each).number for each in versions]

    def version(self, name="web"):
        return self.state.current_version(f"default/{name}")

    def status(self, name="web"):
        return self.state.jobs[f"default/{name}"].status

    def deployments(self, name="web"):
        found = self.state.deployments_of_job[f"default/{name}"]
        return sorted(found, key=lambda each: each.create_index)

    def deployment(self, name="web"):
        return self.deployments(name)[-1]

    def shortfall(self, name="web", group="g"):
        found = self.state.open_evaluations[f"default/{name}"]
        return next((e.shortfalls.get(group) for e in found if e.status == "blocked"), None)


def ids(allocations):
    return {each.id for each in allocations}


def _finish(slices):
    while True:
        try:
            next(slices)
        except StopIteration as finished:
            return finished.value
