"""All of one node's decisions. The agent, the fleet and tests drive this same object.

Give it events with `handle`, then call `advance` and carry out its Actions in the order of their
fields. Call `advance` again at `next_wake_ns`. After a crash, make a new one from what was stored:
the records, and the overlay of the last Wire, which is to be stored before it is carried out.

A new runner decides nothing until the keeper has listed its runs. It starts nothing until it has
heard from the server, which may have moved the work while the node was away; but after
SERVER_WAIT_NS it carries on with what it last knew. A run that no record tells of is stopped, and
nothing starts until it has ended, since that could be a second copy of its task.

An allocation with `stop_on_client_after` is the exception: it starts only after a ServerHeard. Each
one moves the deadline at which the keeper stops its runs, so they end though the agent be frozen.
"""

from collections.abc import Iterable, Mapping
from random import Random

from msgspec.structs import replace

from roost.model.messages import (
    AllocationReport,
    Assignments,
    CheckResult,
    Stamp,
    StickyDisk,
    VolumeReport,
)
from roost.model.overlay import Overlay
from roost.model.record import SECOND, Record
from roost.runner import allocation, ended, requests, services
from roost.runner.checks import Checks
from roost.runner.ended import StickyDiskDeleted
from roost.runner.events import (
    Effect,
    Event,
    FailAsked,
    FetchImage,
    ImageFailed,
    ImageFetched,
    ImageNews,
    Note,
    PrepareRun,
    Probed,
    Progress,
    ReleaseRun,
    Request,
    RestartAsked,
    RunEvent,
    RunsListed,
    RunStarted,
    ServerHeard,
    SignalAsked,
    StartRun,
    StopRun,
    Surveyed,
    Suspend,
    Wired,
)
from roost.runner.images import Fetches
from roost.runner.records import AllocationRecord
from roost.runner.traffic import Traffic
from roost.runner.volumes import VolumeOrders, held_volumes
from roost.runner.wiring import Wiring

SERVER_WAIT_NS = 20 * SECOND
_PINGS_PER_LIMIT = 4
_STRAY_KILL_TIMEOUT_NS = 30 * SECOND


class Actions(Record, frozen=True):
    delete: tuple[str, ...] = ()  # Allocations: their files first, and then their records.
    store: tuple[AllocationRecord, ...] = ()
    effects: tuple[Effect, ...] = ()
    reports: tuple[AllocationReport, ...] = ()
    volumes: tuple[VolumeReport, ...] = ()
    applied: Stamp | None = None


class NodeRunner:
    def __init__(
        self,
        stored: Iterable[AllocationRecord],
        now_ns: int,
        random: Random,
        overlay: Overlay | None = None,
    ) -> None:
        self._random = random
        self._allocations = {record.id: record for record in stored}
        self._acted_on = dict(self._allocations)
        # Dictionaries serve as ordered sets.
        self._changed = dict.fromkeys(self._allocations)
        self._unreported = dict.fromkeys(self._allocations)  # An Ack may have died with the agent.
        self._in_given_room: dict[str, None] = {}
        self._strays: set[str] = set()
        self._wakes: dict[str, int] = {}
        self._deadlines: dict[str, int] = {}  # On the keeper's clock, unlike every other time here.
        self._checks: dict[str, Checks] = {}
        self._traffic: dict[str, Traffic] = {}
        self._fetches: dict[str, Fetches] = {}
        self._wiring = Wiring(overlay)
        self._volumes = VolumeOrders()
        self._effects: list[Effect] = []
        self._reports: list[AllocationReport] = []
        self._server_wait_ends_ns: int | None = now_ns + SERVER_WAIT_NS
        self._knows_runs = self._repeat_stops = self._suspended = self._could_start = False
        for record in list(self._allocations.values()):
            self._put(record)
            self._wiring.follow(record)

    @property
    def allocations(self) -> Mapping[str, AllocationRecord]:
        return self._allocations

    @property
    def next_wake_ns(self) -> int | None:
        if not self._knows_runs:
            return None
        times = (*self._wakes.values(), self._server_wait_ends_ns, self._wiring.retry_ns)
        return min((at_ns for at_ns in times if at_ns is not None), default=None)

    @property
    def ping_interval_ns(self) -> int | None:
        """If set, the runner needs a ServerHeard this often, and after each Assignments."""
        limits = (
            each.stop_after_ns or SERVER_WAIT_NS
            for each in self._allocations.values()
            if (each.stop_after_ns or each.limited) and not each.has_ended
        )
        return min((limit_ns // _PINGS_PER_LIMIT for limit_ns in limits), default=None)

    @property
    def sticky_disks(self) -> tuple[StickyDisk, ...]:
        return ended.sticky_disks(self._allocations.values())

    def may_use(self, volume_id: str) -> bool:
        """Whether a task here runs on that volume, or might yet."""
        return volume_id in held_volumes(self._allocations.values())

    def check_results(self, allocation_id: str) -> list[CheckResult]:
        return self._checks[allocation_id].results()

    def owner(self, run: str) -> AllocationRecord | None:
        record = self._allocations.get(allocation.allocation_of(run))
        return record if record and any(t.run == run for t in record.tasks.values()) else None

    def handle(self, event: Event | StickyDiskDeleted, now_ns: int) -> None:
        """Assignments must have been accepted by the node's session."""
        match event:
            case Assignments():
                self._assign(event, now_ns)
                self._volumes.assign(event)
                self._wiring.assign(event)
            case VolumeReport():
                self._volumes.finished(event)
            case ServerHeard():
                self._renew(event.asked_ns, now_ns)
            case Probed():
                if checks := self._checks.get(event.allocation_id):
                    checks.hear(event, now_ns)
                    self._changed[event.allocation_id] = None
            case Surveyed():
                if traffic := self._traffic.get(event.allocation_id):
                    traffic.hear(event, now_ns)
                    self._changed[event.allocation_id] = None
            case ImageFetched() | ImageFailed():
                self._image_changed(event, now_ns)
            case Wired():
                self._wired(event, now_ns)
            case RunsListed():
                self._compare_runs(event.runs, now_ns)
            case RestartAsked() | SignalAsked() | FailAsked() | Note():
                self._grant(event, now_ns)
            case StickyDiskDeleted():
                self._discarded(self._allocations[event.allocation_id])
            case Suspend():
                self._suspended = True
                self._changed = dict.fromkeys(self._allocations)
            case _:
                self._run_changed(event, now_ns)

    def advance(self, now_ns: int) -> Actions:
        if not self._knows_runs:
            return Actions()
        may_start = self._may_start(now_ns)
        if may_start and not self._could_start:
            self._changed = dict.fromkeys(self._allocations)
        self._could_start = may_start
        self._changed |= {id: None for id, at_ns in self._wakes.items() if at_ns <= now_ns}

        delete, store = [], []
        for id in list(self._changed):
            before, after = self._acted_on.get(id), self._advance_one(id, may_start, now_ns)
            self._effects += map(
                self._completed, allocation.effects(before, after, self._repeat_stops)
            )
            self._report(before, after)
            if ended.may_be_deleted(after):
                del self._allocations[id], self._checks[id], self._traffic[id], self._fetches[id]
                self._deadlines.pop(id, None)
                self._acted_on.pop(id, None)
                delete.append(id)
            elif after != before:
                self._acted_on[id] = after
                store.append(after)
        if wire := self._wiring.next_wire(now_ns):
            self._effects.append(wire)
        effects = (*self._effects, *self._volumes.begin(self._allocations.values()))
        reports, volumes = tuple(self._reports), self._volumes.take_reports()
        self._changed, self._unreported, self._effects, self._reports = {}, {}, [], []
        self._repeat_stops = False
        applied = self._wiring.take_applied()
        return Actions(tuple(delete), tuple(store), effects, reports, volumes, applied)

    def _may_start(self, now_ns: int) -> bool:
        if self._server_wait_ends_ns is not None and self._server_wait_ends_ns <= now_ns:
            self._server_wait_ends_ns = None
        held_back = self._suspended or self._in_given_room or self._strays
        return self._server_wait_ends_ns is None and not held_back

    def _advance_one(self, id: str, may_start: bool, now_ns: int) -> AllocationRecord:
        record, checks, traffic = self._allocations[id], self._checks[id], self._traffic[id]
        if id in self._acted_on and self._acted_on[id].has_ended:
            checks = Checks()  # The last results stay, though the job no longer has the checks.
        may_start = may_start and (id in self._deadlines or not record.stop_after_ns)
        if self._suspended:
            record = allocation.suspend(record, now_ns)
        if (
            may_start
            and record.assignment.order == "run"
            and not (record.ending or record.has_ended)
        ):
            record = self._wiring.attach(record, self._random)
        may_start = may_start and self._wiring.lets_start(record)
        # Readiness is judged first since health may rest on it, and last since a stop ends it.
        record = traffic.linger(traffic.judge(record, checks), now_ns)
        record = allocation.advance(record, checks, may_start, now_ns)
        record = services.listed(traffic.judge(record, checks), checks)
        record = self._allocations[id] = ended.without_secrets(record)
        self._wiring.follow(record)
        fetches = self._fetches[id].follow(record, not self._suspended, now_ns)
        self._effects += map(self._completed, fetches)
        self._effects += checks.probes(record, now_ns)
        if survey := traffic.survey(record, now_ns):
            self._effects.append(survey)
        self._wakes.pop(id, None)
        times = (allocation.next_wake_ns(record, checks, now_ns), traffic.due_ns)
        if wake_ns := min(filter(None, times), default=None):
            self._wakes[id] = wake_ns
        return record

    def _wired(self, answer: Wired, now_ns: int) -> None:
        new, gone = self._wiring.finished(answer, now_ns)
        self._changed |= dict.fromkeys(new)
        for id in gone:
            self._put(replace(self._allocations[id], attached=False))
        for id, reason in answer.faults.items():
            if record := self._allocations.get(id):
                self._put(allocation.lacks_namespace(record, reason, now_ns, self._random))

    def _image_changed(self, news: ImageNews, now_ns: int) -> None:
        record = self._allocations.get(news.allocation_id)
        if record and self._fetches[record.id].settle(news.task):
            self._put(allocation.image_changed(record, news, now_ns, self._random))

    def _discarded(self, record: AllocationRecord) -> None:
        self._volumes.finished(VolumeReport(record.id, "deleted"))
        self._put(replace(record, discarded=True))

    def _grant(self, request: Request, now_ns: int) -> None:
        if record := self._allocations.get(request.allocation_id):
            self._put(allocation.asked(record, request, now_ns))
            if isinstance(request, SignalAsked):
                self._effects += requests.signals(record, request)

    def _completed(self, effect: Effect) -> Effect:
        if isinstance(effect, PrepareRun | FetchImage):
            return replace(effect, start=self._completed_start(effect.start))
        return self._completed_start(effect) if isinstance(effect, StartRun) else effect

    def _completed_start(self, effect: StartRun) -> StartRun:
        """Adds what the allocation's own record does not tell."""
        inherits = ended.inherited(self._allocations[effect.assignment.id], self._allocations)
        deadline_ns = self._deadlines.get(effect.assignment.id)
        return replace(effect, deadline_ns=deadline_ns, inherits=inherits)

    def _renew(self, asked_ns: int, now_ns: int) -> None:
        for id, record in list(self._allocations.items()):
            if record.has_ended or record.lost or not (record.stop_after_ns or record.limited):
                continue
            deadline_ns = self._deadlines.get(id)
            if deadline_ns is not None and deadline_ns <= asked_ns:
                self._put(allocation.lost(record, now_ns))
                continue
            self._deadlines.pop(id, None)
            if record.stop_after_ns:
                self._deadlines[id] = asked_ns + record.stop_after_ns
            self._effects += allocation.limits(record, self._deadlines.get(id))
            self._put(replace(record, limited=True))

    def _report(self, before: AllocationRecord | None, after: AllocationRecord) -> None:
        if after.assignment.order == "ended" or after.forgotten:
            return
        report = allocation.report(after)
        if report and (
            before is None
            or before.assignment.order == "ended"
            or after.id in self._unreported
            or report != allocation.report(before)
        ):
            self._reports.append(report)

    def _put(self, record: AllocationRecord) -> None:
        self._allocations[record.id] = record
        self._changed[record.id] = None
        self._checks.setdefault(record.id, Checks())
        self._traffic.setdefault(record.id, Traffic())
        self._fetches.setdefault(record.id, Fetches())
        if allocation.holds_given_room(record):
            self._in_given_room[record.id] = None
        else:
            self._in_given_room.pop(record.id, None)

    def _assign(self, message: Assignments, now_ns: int) -> None:
        left_out = message.kept
        if message.since is None:
            self._server_wait_ends_ns = None
            listed = {assignment.id for assignment in message.changed}
            left_out = tuple(id for id in self._allocations if id not in listed)
            # A server that was restored from a snapshot has lost reports that it acknowledged.
            self._unreported = dict.fromkeys(self._allocations)
        for id in left_out:
            if (record := self._allocations.get(id)) and not record.forgotten:
                self._put(replace(allocation.forgotten(record), unlisted=True))
        for id in message.removed:
            if id in self._allocations:
                self._put(replace(allocation.forgotten(self._allocations[id]), unlisted=False))
        for assignment in message.changed:
            wanted = assignment.order in ("wait", "run")
            job = message.jobs[assignment.job_index] if wanted else None
            if known := self._allocations.get(assignment.id):
                known = replace(known, unlisted=False)
                self._put(allocation.reassigned(known, assignment, job, now_ns))
            elif job is not None:
                self._put(allocation.received(assignment, job, now_ns))
            elif assignment.order != "ended":
                self._reports.append(
                    AllocationReport(id=assignment.id, status="complete", tasks={}, obeyed=True)
                )

    def _run_changed(self, event: RunEvent | Progress, now_ns: int) -> None:
        if owner := self.owner(event.run):
            self._put(allocation.run_changed(owner, event.run, event, now_ns, self._random))
        elif isinstance(event, RunStarted):
            self._strays.add(event.run)
            self._effects.append(StopRun(event.run, "SIGTERM", _STRAY_KILL_TIMEOUT_NS))
        else:
            self._strays.discard(event.run)
            self._effects.append(ReleaseRun(event.run))

    def _compare_runs(self, runs: Iterable[str], now_ns: int) -> None:
        """Whatever was sent to the keeper before this connection may have been lost."""
        known = set(runs)
        self._strays &= known
        self._knows_runs = self._repeat_stops = True
        for record in list(self._allocations.values()):
            for task in record.tasks.values():
                if task.run and task.run not in known:
                    record = allocation.run_changed(record, task.run, None, now_ns, self._random)
            self._put(record)
