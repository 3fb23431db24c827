"""A runner on a clock of the test's own, with a record of what it asked for."""

from random import Random

import msgspec
from msgspec.structs import replace

from roost.model.job import Group, Job, RestartPolicy, Task
from roost.model.messages import Assignment, Assignments, Stamp
from roost.model.record import MINUTE, SECOND
from roost.runner.events import RunEnded, RunsListed, RunStarted, StartRun, StopRun, Wire
from roost.runner.node import NodeRunner
from roost.runner.records import AllocationRecord

START_NS = 1000 * SECOND


def policy(attempts=2, mode="fail"):
    return RestartPolicy(attempts=attempts, interval_ns=10 * MINUTE, delay_ns=4 * SECOND, mode=mode)


def job(*names, type="service", group_delay_ns=0, **settings):
    settings.setdefault("restart", policy())
    settings.setdefault("driver", "raw_exec")
    tasks = tuple(Task(name=name, **settings) for name in names or ["main"])
    group = Group(name="g", tasks=tasks, shutdown_delay_ns=group_delay_ns)
    return Job(id="web", name="web", type=type, groups=(Group(name="other"), group))


def with_group(spec, **settings):
    return replace(spec, groups=(*spec.groups[:-1], replace(spec.groups[-1], **settings)))


def assignment(id="a", order="run", **fields):
    return Assignment(id=id, job_index=1, group="g", slot=0, order=order, **fields)


class Bench:
    def __init__(self, spec=None):
        self.job = spec or job()
        self.now_ns = START_NS
        self.stored, self.reports, self.effects, self.deleted = {}, {}, [], []
        self.overlay = None
        self.crash()
        self.tell(RunsListed(()))
        self.assign_all()

    def crash(self):
        records = [
            msgspec.json.decode(each, type=AllocationRecord) for each in self.stored.values()
        ]
        self.runner = NodeRunner(records, self.now_ns, Random(1), self.overlay)
        self.effects = []

    def tell(self, *events):
        for event in events:
            self.runner.handle(event, self.now_ns)
        actions = self.runner.advance(self.now_ns)
        for id in actions.delete:
            self.stored.pop(id, None)
        self.deleted += actions.delete
        self.stored |= {record.id: msgspec.json.encode(record) for record in actions.store}
        self.effects += actions.effects
        for wire in (each for each in actions.effects if isinstance(each, Wire)):
            self.overlay = wire.overlay
        self.reports |= {report.id: report for report in actions.reports}
        return actions

    def wait(self, seconds):
        """Time passes, and the runner is woken only when it asked to be."""
        until_ns = self.now_ns + int(seconds * SECOND)
        while (wake_ns := self.runner.next_wake_ns) is not None and wake_ns <= until_ns:
            assert wake_ns > self.now_ns
            self.now_ns = wake_ns
            self.tell()
        self.now_ns = until_ns

    def assign(self, *changed, removed=(), since=0, **fields):
        stamp = Stamp("cluster", 0, 1, 1)
        jobs = {1: self.job}
        return self.tell(
            Assignments(
                stamp=stamp, since=since, changed=changed, removed=removed, jobs=jobs, **fields
            )
        )

    def assign_all(self, *assignments):
        return self.assign(*assignments, since=None)

    def launch(self, id="a", **fields):
        self.assign(assignment(id, **fields))
        for name in self.runner.allocations[id].tasks:
            self.started(name, id)
        return self

    def withdrawn(self, id="a"):
        """The server says that no node sends the allocation anything new."""
        known = self.runner.allocations[id].assignment
        return self.assign(replace(known, withdrawal_done=self.reports[id].withdrawal))

    def run(self, task="main", id="a"):
        return self.runner.allocations[id].tasks[task].run

    def started(self, task="main", id="a"):
        return self.tell(RunStarted(self.run(task, id), self.now_ns))

    def exits(self, code, task="main", id="a"):
        return self.tell(RunEnded(self.run(task, id), START_NS, self.now_ns, code))

    @property
    def starts(self):
        return [effect for effect in self.effects if isinstance(effect, StartRun)]

    @property
    def stops(self):
        return [effect for effect in self.effects if isinstance(effect, StopRun)]

    @property
    def status(self):
        return self.reports["a"].status

    def state(self, task="main"):
        return self.reports["a"].tasks[task]

    def events(self, task="main"):
        return [event.type for event in self.state(task).events]
