"""The defaults that depend on the rest of a job, and the blocks that are inherited.

These work on the settings that a job really sets, since "not set" and "set to the default" differ
until a block is merged. Their input is never changed, and applying them twice changes nothing.
Defaults that depend on nothing are declared with the settings, in `roost.model.job`.
"""

import posixpath
from typing import Any

from roost.formats.nomad.findings import Json
from roost.model.limits import MAX_NAME_BYTES
from roost.model.problem import DocumentPath
from roost.model.record import HOUR, SECOND

_BATCH_RESTART = {"Attempts": 3, "Interval": 24 * HOUR}
_BATCH_RESCHEDULE = {
    "Attempts": 1,
    "Interval": 24 * HOUR,
    "Delay": 5 * SECOND,
    "DelayFunction": "constant",
    "MaxDelay": 0,
    "Unlimited": False,
}

# The blocks that a group has without asking, as changes to the declared defaults.
_GROUP_BLOCKS: dict[str, dict[str, Json]] = {
    "service": {"Update": {}, "ReschedulePolicy": {}, "Migrate": {}},
    "batch": {"RestartPolicy": _BATCH_RESTART, "ReschedulePolicy": _BATCH_RESCHEDULE},
    "system": {"Update": {}},
    "sysbatch": {"RestartPolicy": _BATCH_RESTART},
}

# A group's block, and the job's block that it inherits from.
_FROM_JOB = {"Update": "Update", "ReschedulePolicy": "Reschedule", "Migrate": "Migrate"}

# The identity that Nomad adds to each task that it stores, which gives the task nothing.
_IMPLIED_IDENTITY = {"Name": "default", "Audience": ["nomadproject.io"]}


def with_defaults(written: Json) -> Json:
    job = _unless_empty(
        written, "Name", "Namespace", "Region", "NodePool", "Datacenters", "Type", "Priority"
    )
    job.setdefault("Name", job.get("ID", ""))
    update = job.get("Update", {})
    if "HealthCheck" in update and not any(update.values()):
        del job["Update"]  # Nomad shows a job that has none with every setting blank.
    job["TaskGroups"] = [_group(group, job) for group in job.get("TaskGroups", ())]
    for key in _FROM_JOB.values():
        job.pop(key, None)
    return job


def where_written(path: DocumentPath, written: Json) -> DocumentPath:
    """The place that a group's setting came from, which is the job's block if it was inherited."""
    match path:
        case ("TaskGroups", int(index), str(block), *rest) if (
            block in _FROM_JOB and "TaskGroups" in written
        ):
            own = written["TaskGroups"][index].get(block)
            inherited = written.get(_FROM_JOB[block])
            if inherited is not None and (
                own is None or (rest and rest[0] in inherited and rest[0] not in own)
            ):
                return (_FROM_JOB[block], *rest)
    return path


def _group(written: Json, job: Json) -> Json:
    group = dict(written)
    implied = _GROUP_BLOCKS.get(job.get("Type", "service"), {})
    _merge(group, "RestartPolicy", implied.get("RestartPolicy"))
    for key, job_key in _FROM_JOB.items():
        _merge(group, key, job.get(job_key))
        _merge(group, key, implied.get(key))
    if "Scaling" in group:
        group.setdefault("Count", group["Scaling"].get("Min", 1))
        group["Scaling"] = _scaling({"Min": group["Count"]} | group["Scaling"])
    if "Volumes" in group:
        group["Volumes"] = {name: each | {"Name": name} for name, each in group["Volumes"].items()}
    names = {"JOB": job["Name"], "TASKGROUP": group.get("Name", "")}
    group["Networks"] = [_network(each) for each in group.get("Networks", ())]
    group["Services"] = [_service(each, names) for each in group.get("Services", ())]
    group["Tasks"] = [_task(each, group, names) for each in group.get("Tasks", ())]
    return group


def _task(written: Json, group: Json, names: dict[str, str]) -> Json:
    task = dict(written)
    _merge(task, "RestartPolicy", group.get("RestartPolicy"))
    if "Resources" in task:
        task["Resources"] = _resources(task["Resources"])
    if "KillSignal" in task:
        task["KillSignal"] = task["KillSignal"].upper()
    runs_command = task.get("Driver") in ("raw_exec", "exec", "java")
    if runs_command and isinstance(task.get("Config", {}).get("args"), list):
        task["Config"] = task["Config"] | {"args": list(map(_argument, task["Config"]["args"]))}
    if "Identity" in task and all(
        not value or value == _IMPLIED_IDENTITY.get(key) for key, value in task["Identity"].items()
    ):
        del task["Identity"]
    if "Identities" in task:
        task["Identities"] = [each for each in task["Identities"] if not _is_agents_login(each)]
    if "CSIPluginConfig" in task:
        plugin = task["CSIPluginConfig"]
        task["CSIPluginConfig"] = _unless_empty(
            plugin, "MountDir", "StagePublishBaseDir", "HealthTimeout"
        )
    names = names | {"TASK": task.get("Name", "")}
    task["Services"] = [_service(each, names) for each in task.get("Services", ())]
    task["Templates"] = [_template(each) for each in task.get("Templates", ())]
    task["Artifacts"] = [_artifact(each) for each in task.get("Artifacts", ())]
    task["ScalingPolicies"] = [_scaling(each) for each in task.get("ScalingPolicies", ())]
    return task


def _is_agents_login(identity: Json) -> bool:
    """Nomad adds such an identity for its own calls to Consul or Vault. The task never sees it."""
    is_added = identity.get("Name", "").startswith(("consul_", "vault_"))
    return is_added and not any(map(identity.get, ("Env", "File", "Filepath")))


def _argument(value: Any) -> Any:
    """Job files write `args = ["-p", 8080]`, and a process takes only text."""
    return str(value).lower() if isinstance(value, int | float) else value


def _resources(written: Json) -> Json:
    networks = [_network(each) for each in written.get("Networks", ())]
    return ({"CPU": 0} if written.get("Cores", 0) > 0 else {}) | written | {"Networks": networks}


def _network(written: Json) -> Json:
    return written | {
        key: list(map(_port, written.get(key, ()))) for key in ("ReservedPorts", "DynamicPorts")
    }


def _port(written: Json) -> Json:
    port = _unless_empty(written, "HostNetwork")
    if port.get("HostNetwork") == "ingress" and port.get("To", 0) in (0, -1):
        port["To"] = port.get("Value", 0)
    return port


def _scaling(written: Json) -> Json:
    return _unless_empty(written, "Type")


def _service(written: Json, names: dict[str, str]) -> Json:
    service = _unless_empty(written, "Name", "Provider", "AddressMode", "OnUpdate", "Cluster")
    service["Name"] = _service_name(service.get("Name", "${BASE}"), names)
    if "TASK" in names:
        service["TaskName"] = service.get("TaskName") or names["TASK"]
    service["Checks"] = [_check(each, service) for each in service.get("Checks", ())]
    if service["Checks"]:
        service.pop("CheckRestart", None)
    return service


def _service_name(name: str, names: dict[str, str]) -> str:
    if any(len(text) > MAX_NAME_BYTES for text in (name, *names.values())):
        return name  # It will be refused, and could grow very large here.
    for variable, value in (names | {"BASE": "-".join(names.values())}).items():
        name = name.replace(f"${{{variable}}}", value)
    return name


def _check(written: Json, service: Json) -> Json:
    check = _unless_empty(written, "Name", "OnUpdate", "TaskName")
    check.setdefault("Name", f'service: "{service["Name"][:MAX_NAME_BYTES]}" check')
    for key in ("OnUpdate", "TaskName"):
        if key in service:
            check.setdefault(key, service[key])
    if "CheckRestart" in check and "CheckRestart" in service:
        check["CheckRestart"] = _unless_empty(check["CheckRestart"], "Limit", "IgnoreWarnings")
    _merge(check, "CheckRestart", service.get("CheckRestart"))
    return check


def _template(written: Json) -> Json:
    implied = "SIGHUP" if written.get("ChangeMode") == "signal" else ""
    return written | {"ChangeSignal": written.get("ChangeSignal", implied).upper()}


def _artifact(written: Json) -> Json:
    artifact = _unless_empty(written, "GetterMode")
    if artifact.get("GetterMode") == "file":
        file_name = posixpath.basename(artifact.get("GetterSource", ""))
        artifact.setdefault("RelativeDest", f"local/{file_name}")
    return artifact


def _merge(owner: Json, key: str, inherited: Json | None) -> None:
    if inherited is not None:
        owner[key] = inherited | owner.get(key, {})


def _unless_empty(block: Json, *keys: str) -> Json:
    """A copy without those of `keys` that are empty, which clients send for "not set"."""
    return {key: value for key, value in block.items() if value or key not in keys}
