"""Who may do what to a variable.

A node names the allocation that it reads for in a header. Such a request has that job's rights,
and none of its sender's.
"""

from typing import NamedTuple
from urllib.parse import unquote

from aiohttp import web

from roost.api.access.needs import Need, lacking
from roost.api.requests import Forbidden, namespace
from roost.api.services import state_of
from roost.model.acl import Grants, VariableCapability
from roost.model.problem import quoted
from roost.model.variable import JOB_FILES, STACK_RECORDS, job_files_prefix, own_paths
from roost.server.auth import Caller, founding_job, grants_of_task

ALLOCATION_HEADER = "X-Roost-Allocation"
TASK_HEADER = "X-Roost-Task"


class TokenScope(NamedTuple):
    grants: Grants
    home: str = ""  # The namespace of a request that names none.

    def allows(self, space: str, path: str, capability: VariableCapability) -> bool:
        if self.grants.variable(space, path, capability):
            return True
        return self._is_for_stacks(space, path, capability) and not (
            self.grants.denies_variable(space, path)
        )

    def refusal(self, space: str, path: str, capability: VariableCapability) -> Forbidden:
        return lacking(f"variables:{capability}", f"on {quoted(path)} in {quoted(space)}")

    def _is_for_stacks(self, space: str, path: str, capability: VariableCapability) -> bool:
        """A stack's record and files are part of its jobs, and go with the right to submit them."""
        is_record = path.startswith(STACK_RECORDS)
        if is_record and capability == "list" and self.grants.namespace(space, "list-jobs"):
            return True
        is_own = is_record or (path.startswith(JOB_FILES) and capability != "read")
        return is_own and self.grants.namespace(space, "submit-job")


class JobScope(NamedTuple):
    grants: Grants  # Of the policies that are attached to it.
    home: str
    paths: tuple[str, ...]
    files_prefix: str

    def allows(self, space: str, path: str, capability: VariableCapability) -> bool:
        if capability not in ("list", "read"):
            return False
        folder = path[: path.rfind("/") + 1]
        if space == self.home and (path in self.paths or folder == self.files_prefix):
            return not self.grants.denies_variable(space, path)
        return self.grants.variable(space, path, capability)

    def refusal(self, space: str, path: str, capability: VariableCapability) -> Forbidden:
        if capability not in ("list", "read"):
            cause = "a job may only read variables"
        elif self.grants.denies_variable(space, path):
            cause = f"a policy denies this job {quoted(path)}"
        elif space != self.home:
            cause = f"this job may read the namespace {self.home} only"
        else:
            cause = f"this job may read {', '.join(self.paths)}, not {quoted(path)}"
        return Forbidden(f"Permission denied: {cause}")


def scope_of(request: web.Request, caller: Caller) -> TokenScope | JobScope:
    allocation_id = request.headers.get(ALLOCATION_HEADER)
    if allocation_id is None:
        if caller.node_id:
            raise Forbidden("Permission denied: a node reads variables only for its allocations")
        return TokenScope(caller.grants)
    if not (caller.node_id or caller.grants.management):
        raise Forbidden(f"Permission denied: {ALLOCATION_HEADER} is for nodes")
    state = state_of(request)
    allocation = state.allocations.get(allocation_id)
    if allocation is None or (
        caller.node_id and (allocation.node_id != caller.node_id or allocation.ended)
    ):
        where = " running on this node" if caller.node_id else ""
        raise Forbidden(f"Permission denied: there is no allocation {quoted(allocation_id)}{where}")
    spec, tasks = state.versions[allocation.job_index].spec, state.group_of(allocation).tasks
    paths = own_paths(founding_job(state, allocation), allocation.group, (t.name for t in tasks))
    named = unquote(request.headers.get(TASK_HEADER, ""))
    task = next((each.name for each in tasks if each.name == named), "")
    grants = grants_of_task(state, allocation, task)
    files = job_files_prefix(spec.parent_id if spec.is_one_off else spec.id)
    return JobScope(grants, spec.namespace, paths, files)


def checked_namespace(
    request: web.Request, caller: Caller, capability: VariableCapability, in_body: str = ""
) -> str:
    """That of the variable in the request's path, if the caller may do this to it."""
    scope, path = scope_of(request, caller), request.match_info["path"]
    space = namespace(request, in_body or scope.home)
    if not scope.allows(space, path, capability):
        raise scope.refusal(space, path, capability)
    return space


def on_variable(capability: VariableCapability) -> Need:
    """The handler checks again, since even a management token can speak for a job."""

    def is_met(request: web.Request, caller: Caller) -> bool:
        if capability == "list":  # The list is filtered.
            return bool(scope_of(request, caller))
        if capability == "write":  # Its body may name the namespace.
            return not caller.node_id
        return bool(checked_namespace(request, caller, capability))

    return Need(f"variables:{capability}", is_met)
