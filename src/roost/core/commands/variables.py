"""Commands about variables."""

import re

from roost.core.commands.keyring import check_key
from roost.core.commands.namespaces import check_exists
from roost.core.workspace import Workspace
from roost.model.commands import Conflict, DeleteVariable, PutVariable, Receipt, Refused
from roost.model.problem import quoted
from roost.model.variable import Variable, variable_key

_PATH = re.compile(r"[A-Za-z0-9_~/-]{1,128}")
_OPEN_TO_USERS = ("jobs", "job-templates")


def put(work: Workspace, command: PutVariable) -> Receipt:
    path = command.path
    check_exists(work, command.namespace)
    check_key(work, command.key_id)
    if not _PATH.fullmatch(path):
        raise Refused(f"a path is up to 128 letters, digits, -, _, ~ and /, not {quoted(path)}")
    top, second, *_ = *path.split("/"), ""
    if top == "nomad" and second not in _OPEN_TO_USERS:
        raise Refused('under "nomad", only "nomad/jobs" and "nomad/job-templates" hold variables')
    if old := _checked(work, command):
        work.update(work.variables, old, key_id=command.key_id, sealed=command.sealed)
    else:
        new = Variable(
            namespace=command.namespace,
            path=path,
            key_id=command.key_id,
            sealed=command.sealed,
            **work.birth(),
        )
        work.put(work.variables, new)
    _delete_parts(work, command)
    return Receipt(work.index)


def delete(work: Workspace, command: DeleteVariable) -> Receipt:
    if old := _checked(work, command):
        work.delete(work.variables, old)
    _delete_parts(work, command)
    return Receipt(work.index)


def _checked(work: Workspace, command: PutVariable | DeleteVariable) -> Variable | None:
    old = work.variables.get(variable_key(command.namespace, command.path))
    index = old.modify_index if old else 0
    if command.check_index not in (None, index):
        raise Conflict(f"the variable's index is {index}, not {command.check_index}")
    return old


def _delete_parts(work: Workspace, command: PutVariable | DeleteVariable) -> None:
    for path in command.also_delete:
        if part := work.variables.get(variable_key(command.namespace, path)):
            work.delete(work.variables, part)
