"""Plays a question out, and reads off what came of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from roost.core import children, commands, disks
from roost.core.preview import explain_job
from roost.core.slices import Sliced
from roost.core.what_if.moves import NetMove, is_present, net_moves
from roost.core.what_if.precedents import Precedents
from roost.core.what_if.question import Question, check, known_nodes, newcomers, nodes_where
from roost.core.what_if.rehearsal import Rehearsal
from roost.core.what_if.stranded import Stranded, stranded_on
from roost.model.commands import Command, DrainNode, NoteSilence, RegisterJob, RegisterNode
from roost.model.job import Job
from roost.model.node import Node
from roost.model.reasons import Explanation, Reason
from roost.model.record import HOUR
from roost.model.registration import job_key
from roost.model.volume import Volume
from roost.state.tables import Batch

HORIZON_NS = HOUR  # How long the clock runs: from the change, or from a drain's deadline.


class Wait(NamedTuple):
    job: str
    explanation: Explanation


class Effects(NamedTuple):
    moves: Sequence[NetMove] = ()
    waits: Sequence[Wait] = ()
    already_waiting: Sequence[Wait] = ()  # They wait as it is, and would be no worse off.
    stranded: Sequence[Stranded] = ()
    copied: Sequence[Volume] = ()  # The old copies of those that would move.

    @property
    def absorbed(self) -> bool:
        return not (self.waits or self.stranded)


class Failure(NamedTuple):
    node: Node
    effects: Effects


class Answer(NamedTuple):
    state_index: int
    effects: Effects
    lost: Sequence[Node]
    drained: Sequence[Node]
    own_jobs: Sequence[str]  # The question's job, and its one run if it is a parent.
    nodes_tried: int
    failures: Sequence[Failure]  # Those of the nodes tried that were not absorbed.
    node_names: dict[str, str]  # By id, the added ones included.

    @property
    def absorbed(self) -> bool:
        return self.effects.absorbed and not self.failures


def answer(snapshot: Batch, question: Question, now_ns: int) -> Sliced[Answer]:
    check(question)
    rehearsal = Rehearsal(snapshot, now_ns)
    yield from rehearsal.load()
    work = rehearsal.work
    matching = [each.id for each in nodes_where(work, question.lose_where)]
    lost = known_nodes(work, [*question.lose, *matching])
    drained = known_nodes(work, question.drain)
    added = list(newcomers(work, question.add))
    names = {each.id: each.name for each in (*work.nodes, *added)}
    unsettled = yield from _unsettled(rehearsal, work.every_job())
    stranded = [each for node in lost for each in stranded_on(work, node, is_lost=True)]
    stranded += [e for n in drained if n not in lost for e in stranded_on(work, n, is_lost=False)]

    yield from rehearsal.play([RegisterNode(each) for each in added])
    own_jobs = _register(rehearsal, question.job) if question.job else []
    orders: list[Command] = [NoteSilence(each.id) for each in lost]
    orders += [DrainNode(each.id, question.drain_spec) for each in drained]
    deadline_ns = max(question.drain_spec.deadline_ns, 0) if drained else 0
    yield from rehearsal.play(orders, deadline_ns + HORIZON_NS)
    waiting = unsettled
    if question.changes_something:
        waiting = yield from _unsettled(rehearsal, work.every_job())
    effects = _effects(rehearsal, waiting, unsettled.keys() - own_jobs, stranded)
    effects = _without_what_moves(rehearsal, effects, {each.name for each in drained})

    tried = [each for each in work.nodes if each.status == "ready" and question.any_one_node]
    failures = yield from _lose_each(rehearsal, tried, set(waiting))
    index = snapshot.last_index
    return Answer(index, effects, lost, drained, own_jobs, len(tried), failures, names)


def _register(rehearsal: Rehearsal, job: Job) -> list[str]:
    """A periodic or parameterized job is run once, as in a plan."""
    work, key = rehearsal.work, job_key(job.namespace, job.id)
    work.begin()
    version = work.versions[commands.apply(work, RegisterJob(job)).job_index]
    if not job.is_parent or job.stop:
        return [key]
    rehearsal.hold_schedule(work.jobs[key])
    work.begin()
    run, _ = children.launch(
        work, version, "what-if", "job-register", periodic=None, dispatched=True
    )
    return [key, run.job]


def _lose_each(
    rehearsal: Rehearsal, nodes: Sequence[Node], waiting: set[str]
) -> Sliced[list[Failure]]:
    rehearsal.mark()
    work, failures = rehearsal.work, []
    precedents = Precedents(work, waiting)
    for node in sorted(nodes, key=lambda each: (each.name, each.id)):
        yield
        stranded = stranded_on(work, node, is_lost=True)
        if not stranded and precedents.cover(node):
            continue
        yield from rehearsal.play([NoteSilence(node.id)], HORIZON_NS)
        jobs = {row.job for pair in rehearsal.changes(work.allocations) for row in pair if row}
        unsettled = yield from _unsettled(rehearsal, sorted(jobs))
        effects = _effects(rehearsal, unsettled, waiting, stranded)
        if not effects.absorbed:
            failures.append(Failure(node, effects))
        rehearsal.rewind()
        if not effects.waits:
            precedents.learn(node)
    return failures


def _unsettled(rehearsal: Rehearsal, jobs: Iterable[str]) -> Sliced[dict[str, Explanation]]:
    """What `roost why` would say. A job that was rolled back on the way counts too."""
    work, found = rehearsal.work, {}
    rolled_back = {
        new.job: Reason(f"Version {new.job_version}: {new.description}.")
        for old, new in rehearsal.changes(work.deployments)
        if new and new.status == "failed" and (old is None or old.active)
        if (registration := work.jobs.get(new.job)) and registration.job_index != new.job_index
    }
    for job in filter(work.jobs.get, jobs):
        explanation = yield from explain_job(work, job, work.now_ns)
        if job in rolled_back:
            found[job] = replace(
                explanation, settled=False, reasons=(rolled_back[job], *explanation.reasons)
            )
        elif not explanation.settled:
            found[job] = explanation
    return found


def _effects(
    rehearsal: Rehearsal,
    unsettled: dict[str, Explanation],
    waited_before: set[str],
    stranded: Sequence[Stranded],
) -> Effects:
    work = rehearsal.work
    on_every_node = {each.job for each in work.system_versions[True]}
    moves = net_moves(rehearsal.changes(work.allocations), on_every_node)
    excused = {job for job in waited_before & unsettled.keys() if not _is_worse_off(rehearsal, job)}
    waits = [Wait(*each) for each in unsettled.items()]
    new = [each for each in waits if each.job not in excused]
    return Effects(moves, new, [each for each in waits if each.job in excused], stranded)


def _without_what_moves(rehearsal: Rehearsal, effects: Effects, drained: set[str]) -> Effects:
    work = rehearsal.work
    volumes = rehearsal.changes(work.volumes)
    copied = [new for old, new in volumes if old and old.has_data and new and new.successor]
    names = {(each.spec.namespace, work.node_name(each.node_id), each.spec.name) for each in copied}
    heirs = (new for old, new in rehearsal.changes(work.allocations) if new and not old)
    seats = {(a.job, a.group, a.slot) for a in heirs if disks.follows(work, a)}

    def stays(data: Stranded) -> bool:
        if data.volume:
            return (data.namespace, data.node_name, data.volume) not in names
        return data.node_name not in drained or (data.job, data.group, data.slot) not in seats

    return effects._replace(stranded=list(filter(stays, effects.stranded)), copied=tuple(copied))


def _is_worse_off(rehearsal: Rehearsal, job: str) -> bool:
    """Whether it has fewer replicas than it had, or one that holds up a new drain."""
    work = rehearsal.work
    nodes = rehearsal.changes(work.nodes)
    leaving = {new.id for old, new in nodes if old and new and not new.takes_work}
    per_node = work.versions[work.jobs[job].job_index].spec.on_every_node
    if not per_node and any(is_present(a) and a.node_id in leaving for a in work.relevant[job]):
        return True
    balance = 0
    for pair in rehearsal.changes(work.allocations):
        for sign, each in zip((-1, 1), pair, strict=True):
            if each and each.job == job and not (per_node and each.node_id in leaving):
                balance += sign * is_present(each)
    return balance < 0
