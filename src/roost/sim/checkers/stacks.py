"""A deploy is all or nothing. A removal stops dependents first. Neither it nor a prune stalls."""

from roost.model.commands import ApplyStack, RevertJob, StopJob
from roost.model.registration import JobVersion, job_key
from roost.model.stack_records import StackRevision, stack_key_of
from roost.sim.checkers.checker import Checker
from roost.sim.checkers.facts import job_runs, pruned_job_runs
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
            runs = any(job_runs(self.state, each.job) for each in own)
            if stack.state == "removing" and not (runs or commit.core.next_timer_ns):
                raise Violation(_RULE, f"nothing of {stack.name} runs, and its removal stalls")
            is_pruning = stack.pruned_jobs and stack.state != "removing"
            if is_pruning and not pruned_job_runs(self.state, stack):
                raise Violation(_RULE, f"no pruned job of {stack.name} runs, and its prune stalls")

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
        state = self.state
        self.evidence.trace.mark("teardown stopped a job")
        stack = state.stacks.get(stack_key_of(stopped.spec))
        if stack is None or stack.state != "removing":
            return
        for other in state.stack_versions(stack.namespace, stack.name):
            needed = {each.job for group in other.spec.groups for each in group.depends_on}
            if stopped.spec.id in needed and job_runs(state, other.job):
                raise Violation(_RULE, f"{stopped.job} is stopped before {other.job}", stopped.job)
