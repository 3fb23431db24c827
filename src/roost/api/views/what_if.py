"""A what-if answer. Its verdict and counts cover all jobs; its lists, those that may be read."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from roost.api.views import Json
from roost.api.views.fields import job_fields, quantity
from roost.core.what_if.answer import Answer, Effects, Failure, Wait
from roost.core.what_if.question import Question
from roost.core.what_if.stranded import Stranded
from roost.model.duration import format_duration
from roost.model.registration import split_job_key
from roost.model.units import format_bytes

_LISTS = {"move": "Moves", "start": "Starts", "stop": "Stops", "replacement": "Replacements"}
_VERBS = {"move": "move", "start": "start", "stop": "stop", "replacement": "be replaced in place"}


class AnswerView:
    def __init__(
        self,
        question: Question,
        answer: Answer,
        sizes: Mapping[str, int],
        may_read_job: Callable[[str], bool],
        may_read_volumes: Callable[[str], bool],
    ) -> None:
        self._question = question
        self._answer = answer
        self._sizes = sizes
        self._may_read_job = may_read_job
        self._may_read_volumes = may_read_volumes
        self._withheld = False

    def whole(self) -> Json:
        answer, effects = self._answer, self._answer.effects
        view = {
            "Headline": self._headline(),
            "Absorbed": answer.absorbed,
            **self._moves(effects),
            "Waits": self._waits(effects.waits),
            "AlreadyWaiting": self._waits(effects.already_waiting),
            "Stranded": self._stranded(effects.stranded),
            "MovedVolumes": self._copied(),
            "Failures": [self._failure(each) for each in answer.failures],
            "LostNodes": sorted(each.name for each in answer.lost),
            "DrainedNodes": sorted(each.name for each in answer.drained),
            "NodesTried": answer.nodes_tried,
        }
        return view | {"Withheld": self._withheld, "Assumptions": list(self._assumptions())}

    def _headline(self) -> str:
        answer, parts = self._answer, []
        if self._question.changes_something:
            parts += [_movement(answer.effects), *self._copying(), _harm(answer.effects)]
        if self._question.any_one_node:
            parts.append(_resilience(len(answer.failures), answer.nodes_tried))
        return " ".join(parts)

    def _copying(self) -> list[str]:
        copied = self._answer.effects.copied
        size = format_bytes(sum(self._sizes.values()))
        amount = f"{'at least ' * (len(self._sizes) < len(copied))}{size}"
        return [f"{quantity(len(copied), 'volume')} would move, with {amount}."] if copied else []

    def _copied(self) -> list[Json]:
        names = self._answer.node_names
        return [
            {
                "Namespace": each.spec.namespace,
                "Name": each.spec.name,
                "From": names[each.node_id],
                "To": names[each.successor.node_id],
                "SizeBytes": self._sizes.get(each.id),
            }
            for each in self._answer.effects.copied
            if each.successor and self._note(self._may_read_volumes(each.spec.namespace))
        ]

    def _shows(self, job: str) -> bool:
        return self._note(job in self._answer.own_jobs or self._may_read_job(job))

    def _note(self, is_shown: bool) -> bool:
        self._withheld |= not is_shown
        return is_shown

    def _moves(self, effects: Effects) -> Json:
        lists: Json = {name: [] for name in _LISTS.values()}
        for job, group, slot, source, target, kind in effects.moves:
            if self._shows(job):
                where = {"Group": group, "Slot": slot, "From": source, "To": target}
                lists[_LISTS[kind]].append(job_fields(job) | where)
        return lists

    def _waits(self, waits: Sequence[Wait]) -> list[Json]:
        return [self._wait(each) for each in waits if self._shows(each.job)]

    def _wait(self, wait: Wait) -> Json:
        names = self._answer.node_names
        reasons = [
            {
                "Text": each.text,
                "Group": each.group,
                "Slots": each.slots,
                "Nodes": sorted(names.get(node_id, node_id[:8]) for node_id in each.node_ids),
            }
            for each in wait.explanation.reasons
        ]
        return job_fields(wait.job) | {"Headline": wait.explanation.headline, "Reasons": reasons}

    def _stranded(self, stranded: Sequence[Stranded]) -> list[Json]:
        return [stranded_view(each) for each in stranded if self._shows_data(each)]

    def _shows_data(self, data: Stranded) -> bool:
        if data.job:
            return self._shows(data.job)
        return self._note(self._may_read_volumes(data.namespace))

    def _failure(self, failure: Failure) -> Json:
        node, effects = failure
        return {
            "NodeID": node.id,
            "NodeName": node.name,
            "Headline": _harm(effects),
            "Waits": self._waits(effects.waits),
            "Stranded": self._stranded(effects.stranded),
        }

    def _assumptions(self) -> Iterator[str]:
        question = self._question
        yield "Whatever is placed starts at once and turns healthy. No task fails or finishes."
        yield "Work that is under way goes first. No operator acts, and no periodic job launches."
        if question.drain:
            deadline_ns = question.drain_spec.deadline_ns
            if deadline_ns > 0:
                yield f"A drain stops whatever is left after {format_duration(deadline_ns)}."
            else:
                yield "A drain stops everything at once." if deadline_ns else "No drain is forced."
        if self._answer.lost or question.any_one_node:
            yield "A lost node stays silent. What would happen only after an hour is left out."
        if question.add:
            yield "Added nodes join first, empty, configured as the node that they are like."
        if question.job and question.job.is_parent:
            yield "The job is launched once."
        if self._withheld:
            yield "What this token may not read is counted, but not listed."


def stranded_view(data: Stranded) -> Json:
    return {
        "Namespace": data.namespace,
        "JobID": split_job_key(data.job)[1],
        "Group": data.group,
        "Slot": data.slot,
        "NodeName": data.node_name,
        "Volume": data.volume,
        "Text": data.text,
    }


def _movement(effects: Effects) -> str:
    counts = Counter(each.kind for each in effects.moves)
    found = [(number, _VERBS[kind]) for kind, number in counts.most_common()]
    if not found:
        return "Nothing would move."
    (number, verb), *rest = found
    clauses = [f"{quantity(number, 'replica')} would {verb}"]
    clauses += [f"{number:,} would {verb}" for number, verb in rest]
    return f"{', '.join(clauses)}."


def _harm(effects: Effects) -> str:
    if effects.absorbed:
        nothing = "Nothing more" if effects.already_waiting else "Nothing"
        return f"{nothing} would wait, and no data would be stranded."
    clauses = [f"{quantity(len(effects.waits), 'job')} would wait"] if effects.waits else []
    if volumes := {(e.node_name, e.namespace, e.volume) for e in effects.stranded if e.volume}:
        clauses.append(f"{quantity(len(volumes), 'volume')} would be stranded")
    if disks := sum(not each.volume for each in effects.stranded):
        clauses.append(f"{quantity(disks, 'sticky disk')} would be left behind")
    return f"{', '.join(clauses)}."


def _resilience(failures: int, tried: int) -> str:
    if not tried:
        return "No node is ready, so there is none to lose."
    if not failures:
        return f"The cluster would absorb the loss of any one node ({tried:,} tried)."
    return (
        f"The cluster would not absorb the loss of {quantity(failures, 'node')} ({tried:,} tried)."
    )
