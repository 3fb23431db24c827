"""Where a job file says something in another way than the job's JSON does.

`vocabulary` adds the extra names to a block's own. Their values are kept under those names, in
lower case unlike any JSON key, until `rewrite` puts them where they belong.
"""

import functools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.jobfile.placed import Fields, Placed
from roost.formats.jobfile.report import Report
from roost.model import job
from roost.model.job.schema import Setting, settings
from roost.model.limits import MAX_JOB_ITEMS
from roost.model.problem import quoted

# `regexp = "a"` stands for `operator = "regexp"` and `value = "a"`.
_OPERATORS = ("regexp", "semver", "version", "set_contains", "set_contains_all", "set_contains_any")
_DISTINCT = ("distinct_hosts", "distinct_property")

TASK_SCALING_TYPES = {"cpu": "vertical_cpu", "mem": "vertical_mem"}
"""A task's `scaling` block has one of these labels."""


def _like(block: type[job.Block], original: str, *names: str) -> Iterator[Setting]:
    setting = next(each for each in settings(block) if each.hcl == original)
    return (replace(setting, hcl=name, json=name) for name in names or (original,))


def _extras(block: type[job.Block]) -> list[Setting]:
    inherited = [*_like(job.Task, "vault"), *_like(job.Task, "secret")]
    match block:
        case job.Job:
            return [*inherited, *_like(job.Group, "task")]
        case job.Group:
            return inherited
        case job.Constraint:
            return list(_like(job.Constraint, "value", *_OPERATORS, *_DISTINCT))
        case job.Affinity:
            return list(_like(job.Affinity, "value", *_OPERATORS))
    return []


@functools.cache
def vocabulary(block: type[job.Block]) -> dict[str, Setting]:
    """The settings that may stand in the block's body. Of labels, only a job's can be set again."""
    own = [each for each in settings(block) if not each.label or block is job.Job]
    return {each.hcl: each for each in (*own, *_extras(block)) if each.hcl}


def rewrite(block: type[job.Block], placed: Placed, report: Report) -> None:
    if block in _REWRITES:
        _REWRITES[block](placed.value, report)


def _items(fields: Fields, key: str) -> list[Placed]:
    return fields[key].value if key in fields else []


def _set_items(fields: Fields, key: str, items: list[Placed]) -> None:
    if items:
        fields[key] = Placed(items[0].at, items)
    else:
        fields.pop(key, None)


def _job(fields: Fields, report: Report) -> None:
    """A task that stands directly in the job gets a group of its own, under the same name."""
    implied = [
        Placed(task.at, {"Name": task.value["Name"], "Tasks": Placed(task.at, [task])})
        for task in _items(fields, "task")
    ]
    fields.pop("task", None)
    _set_items(fields, "TaskGroups", implied + _items(fields, "TaskGroups"))
    groups = _items(fields, "TaskGroups")
    _hand_down(fields, [task for group in groups for task in _items(group.value, "Tasks")])


def _group(fields: Fields, report: Report) -> None:
    _hand_down(fields, _items(fields, "Tasks"))


def _hand_down(fields: Fields, tasks: list[Placed]) -> None:
    """A `vault` block is for the tasks that have none; `secret` blocks are for all tasks."""
    vault, secrets = fields.pop("vault", None), fields.pop("secret", None)
    if secrets and len(secrets.value) * len(tasks) > MAX_JOB_ITEMS:
        message = f"the tasks' secrets pass the limit of {MAX_JOB_ITEMS:,} items"
        raise LimitExceeded(message, secrets.at)
    for task in tasks:
        if vault:
            task.value.setdefault("Vault", vault)
        if secrets:
            _set_items(task.value, "Secrets", _items(task.value, "Secrets") + secrets.value)


def _task(fields: Fields, report: Report) -> None:
    identities = _items(fields, "Identities")
    for position, identity in enumerate(identities):
        if "Name" not in identity.value or identity.value["Name"].value in ("", "default"):
            fields["Identity"] = identities.pop(position)
            return


def _network(fields: Fields, report: Report) -> None:
    ports = _items(fields, "DynamicPorts")
    static = [port for port in ports if port.value["Value"].value]
    _set_items(fields, "ReservedPorts", _items(fields, "ReservedPorts") + static)
    _set_items(fields, "DynamicPorts", [port for port in ports if not port.value["Value"].value])


def _periodic(fields: Fields, report: Report) -> None:
    if schedule := fields.get("Spec") or fields.get("Specs"):
        fields["SpecType"] = Placed(schedule.at, "cron")


def _operator(fields: Fields, report: Report) -> None:
    given = [name for name in fields if name in _OPERATORS or name in _DISTINCT]
    for name in given:
        shorthand = fields.pop(name)
        if name != given[0]:
            message = f"{quoted(given[0])} and {quoted(name)} each need a block of their own"
            report.error(HclError(message, shorthand.at))
            continue
        target = ("LTarget", "attribute") if name == "distinct_property" else ("RTarget", "value")
        for (key, word), value in ((target, shorthand.value), (("Operand", "operator"), name)):
            if key in fields and fields[key].value not in (value, "="):
                report.warn(f"{quoted(word)} is ignored beside {quoted(name)}", fields[key].at)
            fields[key] = Placed(shorthand.at, value)


_REWRITES: dict[type[job.Block], Callable[[Fields, Report], None]] = {
    job.Affinity: _operator,
    job.Constraint: _operator,
    job.Group: _group,
    job.Job: _job,
    job.Network: _network,
    job.Periodic: _periodic,
    job.Task: _task,
}
