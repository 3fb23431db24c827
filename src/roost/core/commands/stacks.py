"""Commands about stacks."""

from roost.core.stacks.apply import Application, put_file, stack_or_new
from roost.core.stacks.revisions import add_revision, networks_of
from roost.core.workspace import Workspace
from roost.model.commands import AdoptStack, ApplyStack, NotFound, Receipt, RemoveStack
from roost.model.problem import quoted
from roost.model.stack_records import NetworkSpec, StackSpec, stack_key


def apply(work: Workspace, command: ApplyStack) -> Receipt:
    return Application(work, command).run()


def adopt(work: Workspace, command: AdoptStack) -> Receipt:
    """It touches no job. What runs becomes a revision, so that a rollback can return to it."""
    put_file(work, command.namespace, command.key, command.check_index)
    stack = stack_or_new(work, command.namespace, command.name)
    jobs = [each.spec for each in work.stack_versions(command.namespace, command.name)]
    stack = work.update(
        work.stacks,
        stack,
        state="active" if jobs else "removed",
        networks=tuple(sorted({*stack.networks, *command.networks})),
        volumes=tuple(sorted({*stack.volumes, *command.volumes})),
        job_ids=tuple(sorted({*stack.job_ids, *command.job_ids})),
    )
    if jobs:
        networks = (
            NetworkSpec(each.name, external=each.name not in stack.networks, internal=each.internal)
            for each in filter(None, map(work.networks.get, sorted(networks_of(jobs))))
        )
        add_revision(work, stack, StackSpec(networks=tuple(networks)))
    return Receipt(work.index)


def remove(work: Workspace, command: RemoveStack) -> Receipt:
    stack = work.stacks.get(stack_key(command.namespace, command.name))
    if stack is None:
        raise NotFound(f"stack {quoted(command.name)} not found")
    job_ids = (each.spec.id for each in work.stack_versions(command.namespace, command.name))
    work.update(
        work.stacks,
        stack,
        state="removing",
        job_ids=tuple(sorted({*stack.job_ids, *job_ids})),
        deletes_volumes=command.volumes or stack.deletes_volumes,
        pruned_networks=(),
        kept=(),
    )
    return Receipt(work.index)
