"""The rules that a canonical job must meet: Nomad's, and those that keep a node safe.

Each kind of block has one check, which looks at that block's own settings.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate import files, group, network, placement, policies, service, task
from roost.formats.nomad.validate import job as whole
from roost.model import job, limits

_CHECKS: dict[type[job.Block], Callable[[Any, Site], None]] = {
    job.Job: whole.check_job,
    job.Periodic: whole.check_periodic,
    job.Parameterized: whole.check_parameterized,
    job.Ui: whole.check_ui,
    job.Group: group.check_group,
    job.EphemeralDisk: group.check_ephemeral_disk,
    job.BackupPolicy: group.check_backup,
    job.VolumeRequest: group.check_volume,
    job.Scaling: group.check_scaling,
    job.RestartPolicy: policies.check_restart,
    job.ReschedulePolicy: policies.check_reschedule,
    job.UpdateStrategy: policies.check_update,
    job.MigrateStrategy: policies.check_migrate,
    job.Dependency: policies.check_dependency,
    job.Disconnect: policies.check_disconnect,
    job.Constraint: placement.check_constraint,
    job.Affinity: placement.check_affinity,
    job.Spread: placement.check_spread,
    job.Network: network.check_network,
    job.Port: network.check_port,
    job.Dns: network.check_dns,
    job.Service: service.check_service,
    job.Check: service.check_check,
    job.CheckRestart: service.check_check_restart,
    job.Task: task.check_task,
    job.Resources: task.check_resources,
    job.Logs: task.check_logs,
    job.Lifecycle: task.check_lifecycle,
    job.Action: task.check_action,
    job.CsiPlugin: task.check_csi_plugin,
    job.Secret: task.check_secret,
    job.Identity: task.check_identity,
    job.Template: files.check_template,
    job.Artifact: files.check_artifact,
    job.DispatchPayload: files.check_dispatch_payload,
    job.VolumeMount: files.check_volume_mount,
}


def validate(root: Site) -> list[Site]:
    """Report what is wrong with the job, and return the sites of all its blocks."""
    _check_counts(root)
    sites = root.walk()
    _limit(root, "regular expressions", len(placement.patterns(sites)), limits.MAX_PATTERNS)
    code = sum(files.code_length(s.block) for s in sites if isinstance(s.block, job.Template))
    _limit(root, "characters in its templates' actions", code, limits.MAX_TEMPLATE_CODE)
    for site in sites:
        if check := _CHECKS.get(type(site.block)):
            check(site.block, site)
    network.check_ingress_ports_are_distinct(root)
    policies.check_own_dependencies(root)
    return sites


def validate_lone_constraints(root: Site) -> None:
    """Report what is wrong with the root's constraints, which are to choose a single node."""
    sites = root.within("constraints")
    _limit(root, "regular expressions", len(placement.patterns(sites)), limits.MAX_PATTERNS)
    for constraint, site in zip(root.job.constraints, sites, strict=True):
        if constraint.operator in placement.DISTINCT:
            site.wrong("operator", "that is for the allocations of a job")
        else:
            placement.check_constraint(constraint, site)


def check_size(root: Site) -> None:
    """For a valid job only: in another, inherited text could be very long many times over."""
    size, job_meta = _size(root.job), _size(root.job.meta)
    size += sum((job_meta + _size(each.meta)) * len(each.tasks) for each in root.job.groups)
    _limit(root, "bytes with all that its tasks inherit", size, limits.MAX_JOB_BYTES)


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _check_counts(root: Site) -> None:
    _limit(root, "groups", len(root.job.groups), limits.MAX_GROUPS)
    for site in root.within("groups"):
        _limit(site, "tasks", len(site.group.tasks), limits.MAX_TASKS_PER_GROUP)


def _limit(site: Site, what: str, amount: int, limit: int) -> None:
    if amount > limit:
        complaint = f"has {amount:,} {what}, over the limit of {limit:,}"
        raise site.findings.give_up(site.path, complaint)
