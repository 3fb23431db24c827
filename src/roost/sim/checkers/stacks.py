"""A deploy is all or nothing, and a removal stops dependents first and goes on to its end."""

from roost.model.commands import ApplyStack, RevertJob, StopJob
from roost.model.registration import JobVersion, job_key
from roost.model.stack import STACK_META
from roost.model.stack_records import StackRevision
from roost.sim.checkers.checker import Checker
from roost.sim.server import Commit
from roost.sim.trace import Violation

_RULE = "stacks"


class Stacks(Checker):
    def committed(self, commit: Commit) -> None:
        born = [new for _, _, old, new in commit.writes if old is None]
        versions = [each for each in born if isinstance(each, JobVersion)]
        if len(commit.commands) == 1 and isinstance(command := commit.commands[0], ApplyStack):
            self._check_deploy(command, versions, any(isinstance(e, StackRevision) for e in born))
        is_asked = any(isinstance(each, StopJob | RevertJob) for each in commit.commands)
        for version in () if is_asked else versions:
            if version.spec.stop:
                self._check_order(version)

    def idle(self, commit: Commit) -> None:
        for stack in self.state.stacks:
            own = self.state.stack_versions(stack.namespace, stack.name)
            has_cause = any(map(self._runs, own)) or commit.core.next_timer_ns
            if stack.state == "removing" and not has_cause:
                raise Violation(_RULE, f"nothing of {stack.name} runs, and its removal stalls")

    def _check_deploy(self, command: ApplyStack, born: list[JobVersion], is_new: bool) -> None:
        specs = [each.spec for each in born if not each.automatic]
        if not (is_new or any(each in specs for each in command.spec.jobs)):
            return  # It was refused, or changed nothing.
        self.evidence.trace.mark("stack deployed")
        for network in command.spec.networks:
            if not self.state.networks.get(network.name):
                raise Violation(_RULE, f"the stack was deployed without {network.name}")
        for job in command.spec.jobs:
            if all(v.spec != job for v in self.state.history(job_key(job.namespace, job.id))):
                raise Violation(_RULE, f"the stack was deployed without {job.id}")

    def _check_order(self, stopped: JobVersion) -> None:
        state, name = self.state, stopped.spec.meta.get(STACK_META, "")
        self.evidence.trace.mark("teardown stopped a job")
        if not any(each.name == name and each.state == "removing" for each in state.stacks):
            return
        for other in state.stack_versions("default", name):
            needed = {each.job for group in other.spec.groups for each in group.depends_on}
            if stopped.spec.id in needed and self._runs(other):
                raise Violation(_RULE, f"{stopped.job} is stopped before {other.job}", stopped.job)

    def _runs(self, version: JobVersion) -> bool:
        return any(
            each.observed.status in ("pending", "running")
            for each in self.state.relevant[version.job]
        )
