"""Which settings Roost honours, and what it says of the others. None is silently dropped.

A setting that is not honoured gets a warning if the job still runs properly without it, and an
error if running without it would be wrong. Either is given only if the setting differs from its
default and from the values in `unless`, and not where its network or driver has it honoured. A row
for a block covers all that is within it.
"""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

from roost.formats.nomad.site import Site
from roost.model import job
from roost.model.job.schema import Setting, Shape, settings


class Circumstance(NamedTuple):
    """Where a setting is honoured after all."""

    words: str
    holds: Callable[[Site], bool]


class Gap(NamedTuple):
    severity: Literal["warning", "error"]
    consequence: str
    unless: tuple[object, ...]
    exception: Circumstance | None = None

    def but(self, exception: Circumstance) -> "Gap":
        return self._replace(exception=exception)


def _warning(consequence: str, *, unless: tuple[object, ...] = ()) -> Gap:
    return Gap("warning", consequence, unless)


def _error(consequence: str, *, unless: tuple[object, ...] = ()) -> Gap:
    return Gap("error", consequence, unless)


HONOURED = None


def _honoured(*lines: str) -> dict[str, Gap | None]:
    return dict.fromkeys(" ".join(lines).split(), HONOURED)


def _is_own_mode(site: Site) -> bool:
    mode = site.block.mode if isinstance(site.block, job.Network) else ""
    return (mode == "bridge" or mode.startswith("overlay/")) and not site.in_task


def _addresses_allocation(site: Site) -> bool:
    mode = site.block.address_mode if isinstance(site.block, job.Service | job.Check) else ""
    return site.group.means_own_address(site.task.name, mode)


def _is_where_checks_go(site: Site) -> bool:
    on_host = isinstance(site.block, job.Check) and site.block.address_mode == "host"
    return not site.group.declares_namespace if on_host else _addresses_allocation(site)


_IN_CONTAINER = Circumstance("in a container", lambda site: site.task.driver != "raw_exec")
_IN_NAMESPACE = Circumstance(
    "in a group's bridge or overlay network, and for images",
    lambda site: site.group.has_namespace and not site.in_task,
)
_OWN_MODE = Circumstance("a group's `bridge` or `overlay/NAME`", _is_own_mode)
_OWN_ADDRESS = Circumstance(
    "`alloc` or `driver` in a bridge or overlay network, and for images", _addresses_allocation
)
_CHECKED_ADDRESS = Circumstance(
    f"`host` in host mode, and {_OWN_ADDRESS.words}", _is_where_checks_go
)

_NO_EFFECT = _warning("it has no effect")
_NOT_IN_CATALOGUE = _warning("the catalogue does not keep it")
_NO_CONSUL = _warning("Roost does not talk to Consul")
_NO_CSI = _error("Roost does not use CSI plug-ins; use a host volume")
_USE_VARIABLES = "keep secrets in variables, and read them in a template with nomadVar"
_NO_AUTOSCALER = _warning("no autoscaler can read it")
_SECOND_COPY = _error("a node that is cut off could run a second copy")

SUPPORT: dict[type[job.Block], dict[str, Gap | None]] = {
    job.Job: {
        **_honoured("id name priority datacenters constraints affinities spreads meta groups"),
        **_honoured("type node_pool update reschedule migrate stop namespace"),
        **_honoured("periodic parameterized parent_id dispatched dispatch_idempotency_token"),
        **_honoured("payload ui"),
        "region": _error("a cluster is a single region", unless=("global",)),
        "all_at_once": _warning("allocations start as they are placed"),
        "multiregion": _error("a cluster is a single region"),
        "consul_namespace": _NO_CONSUL,
        "vault_namespace": _warning("Roost does not talk to Vault"),
    },
    job.Periodic: _honoured("cron crons spec_type time_zone prohibit_overlap enabled"),
    job.Parameterized: _honoured("payload meta_required meta_optional"),
    job.Ui: _honoured("description links"),
    job.UiLink: _honoured("label url"),
    job.Group: {
        **_honoured("name count tasks constraints affinities spreads meta networks"),
        **_honoured("ephemeral_disk restart reschedule update scaling shutdown_delay_ns"),
        **_honoured("services volumes migrate disconnect depends_on rollback may_finish backup"),
        "consul": _NO_CONSUL,
        "max_client_disconnect_ns": _warning("a lost node's allocations are replaced at once"),
        "stop_after_client_disconnect_ns": _SECOND_COPY,
        "prevent_reschedule_on_lost": _SECOND_COPY,
    },
    job.Task: {
        **_honoured("name user config env meta resources restart logs constraints affinities"),
        **_honoured("kill_signal kill_timeout_ns shutdown_delay_ns services"),
        **_honoured("templates artifacts dispatch_payload lifecycle leader actions"),
        **_honoured("on_unhealthy bind_sources image_digest"),
        "driver": _warning(
            "no Roost node offers it, so the task will wait",
            unless=("docker", "podman", "raw_exec", "exec", "java"),
        ),
        "volume_mounts": _error(
            "a raw_exec task finds the volume's path in ROOST_VOLUME_<name>"
        ).but(_IN_CONTAINER),
        "csi_plugin": _NO_CSI,
        "identity": _error("the task would start without its token"),
        "identities": _error("the task would start without its token"),
        "vault": _error(f"Roost does not talk to Vault; {_USE_VARIABLES}"),
        "consul": _NO_CONSUL,
        "secrets": _error(f"the task would start without the secret; {_USE_VARIABLES}"),
        "schedule": _error("the task would run at all hours"),
        "scaling_policies": _NO_AUTOSCALER,
        "kind": _NO_CONSUL,
    },
    job.Template: {
        **_honoured("source destination data change_mode change_signal change_script once"),
        **_honoured("splay_ns perms uid gid left_delimiter right_delimiter env wait"),
        **_honoured("error_on_missing_key"),
        "vault_grace_ns": _NO_EFFECT,
    },
    job.ChangeScript: _honoured("command args timeout_ns fail_on_error"),
    job.Wait: _honoured("min_ns max_ns"),
    job.Artifact: _honoured("source destination mode options headers insecure chown"),
    job.DispatchPayload: _honoured("file"),
    job.Lifecycle: _honoured("hook sidecar"),
    job.Action: _honoured("name command args"),
    job.Resources: {
        **_honoured("cpu memory_mb networks"),
        "cores": _error("no processor would be set aside for the task; use cpu"),
        "memory_max_mb": _warning("raw_exec has no limit").but(_IN_CONTAINER),
        "secrets_mb": _warning("the secrets folder has no size of its own"),
        "devices": _error("the task could be placed on a node without the device"),
        "numa": _warning("placement ignores memory layout"),
        "disk_mb": _NO_EFFECT,
        "iops": _NO_EFFECT,
    },
    job.Network: {
        **_honoured("reserved_ports dynamic_ports aliases address"),
        "mode": _error('a group can have "host", "bridge" or "overlay/NAME"', unless=("host",)).but(
            _OWN_MODE
        ),
        "hostname": _warning("in host mode, tasks see the node's name").but(_IN_NAMESPACE),
        "dns": _warning("in host mode, tasks use the node's resolvers").but(_IN_NAMESPACE),
        "cni": _error("Roost does not use CNI plug-ins"),
        "device": _NO_EFFECT,
        "cidr": _NO_EFFECT,
        "ip": _NO_EFFECT,
        "mbits": _NO_EFFECT,
    },
    job.Port: _honoured("label value to ignore_collision host_network protocol count"),
    job.VolumeMount: {
        **_honoured("volume destination read_only subpath"),
        "propagation_mode": _error("later mounts would not be shared with the task"),
        "selinux_label": _warning("the volume is not relabelled"),
    },
    job.Dns: _honoured("servers searches options"),
    job.BackupPolicy: _honoured("schedule time_zone keep command task"),
    job.EphemeralDisk: _honoured("size_mb sticky migrate"),
    job.VolumeRequest: {
        **_honoured("name source read_only sticky per_alloc access_mode provision"),
        "type": _NO_CSI._replace(unless=("host",)),
        "attachment_mode": _error("a host volume is a folder", unless=("file-system",)),
        "mount_options": _NO_CSI,
    },
    job.MigrateStrategy: _honoured(
        "max_parallel health_check min_healthy_time_ns healthy_deadline_ns"
    ),
    job.Dependency: _honoured("job group condition required"),
    job.Disconnect: _honoured("lost_after_ns replace reconcile stop_on_client_after_ns"),
    job.Service: {
        **_honoured("name provider port task checks check_restart on_update"),
        **_honoured("address tags canary_tags meta canary_meta"),
        "address_mode": _warning("the usual address is used", unless=("host",)).but(_OWN_ADDRESS),
        "enable_tag_override": _warning("only the job sets a service's tags"),
        "tagged_addresses": _NOT_IN_CATALOGUE,
        "weights": _NOT_IN_CATALOGUE._replace(unless=(job.Weights(),)),
        "cluster": _NO_CONSUL,
        "kind": _NO_CONSUL,
        "identity": _NO_CONSUL,
        "connect": _error(
            "Roost has no Consul Connect mesh; join the groups to an overlay network, where they"
            " reach each other by their services' names"
        ),
    },
    job.Check: {
        **_honoured("name port task interval_ns timeout_ns initial_status on_update check_restart"),
        **_honoured("protocol method path header body tls_skip_verify tls_server_name"),
        **_honoured("success_before_passing failures_before_warning failures_before_critical"),
        **_honoured("command args"),
        "type": _error(
            "the task would count as healthy unchecked", unless=("http", "tcp", "script")
        ),
        "address_mode": _warning("checks go to their usual address").but(_CHECKED_ADDRESS),
        "grpc_service": _NO_EFFECT,
        "grpc_use_tls": _NO_EFFECT,
        "expose": _NO_CONSUL,
        "advertise": _NO_CONSUL,
        "notes": _NOT_IN_CATALOGUE,
    },
    job.CheckRestart: _honoured("limit grace_ns ignore_warnings"),
    job.Scaling: {**_honoured("type min max enabled"), "policy": _NO_AUTOSCALER},
    job.Logs: {**_honoured("max_files max_file_size_mb disabled"), "enabled": _NO_EFFECT},
    job.RestartPolicy: _honoured("attempts interval_ns delay_ns mode render_templates"),
    job.ReschedulePolicy: _honoured(
        "attempts interval_ns delay_ns delay_function max_delay_ns unlimited"
    ),
    job.UpdateStrategy: {
        **_honoured("max_parallel min_healthy_time_ns healthy_deadline_ns progress_deadline_ns"),
        **_honoured("canary auto_promote auto_revert health_check order"),
        "stagger_ns": _warning("an update is paced by max_parallel and min_healthy_time"),
    },
    job.Constraint: _honoured("attribute operator value"),
    job.Affinity: _honoured("attribute operator value weight"),
    job.Spread: _honoured("attribute weight targets"),
    job.SpreadTarget: _honoured("value percent"),
}

DRIVER_SUPPORT: dict[str, dict[str, Gap | None]] = {
    "exec": _honoured("command args work_dir pid_mode ipc_mode cap_add cap_drop"),
    "java": {
        **_honoured("jar_path class class_path jvm_options args"),
        **_honoured("work_dir pid_mode ipc_mode cap_add cap_drop"),
    },
    "raw_exec": {
        **_honoured("command args work_dir denied_envvars"),
        "cgroup_v1_override": _error("the task would run outside those cgroups"),
        "cgroup_v2_override": _error("the task would run outside that cgroup"),
        "oom_score_adj": _warning("the task keeps the usual score"),
    },
}
"""The keys of a task's `config`, for each driver that runs no image. See validate/images.py."""


def check_support(site: Site) -> None:
    """Report what this one block sets and Roost does not honour, or has deprecated."""
    for setting, gap in _doubtful(type(site.block)):
        value = getattr(site.block, setting.field)
        if value == setting.default or (gap and value in gap.unless):
            continue
        if gap and gap.exception and gap.exception.holds(site):
            continue
        if gap is None:
            site.warn(setting.field, f"is deprecated; {setting.deprecated}")
        elif setting.deprecated:
            _report(site, gap, setting.field, f"is deprecated, and ignored; {setting.deprecated}")
        elif setting.block and setting.shape is not Shape.ONE:
            for nested in site.within(setting.field):
                _report(site, gap, setting.field, _not_yet(gap), nested.path[-1])
        else:
            shown = f"{site.shown(setting.field)} " if gap.unless and not setting.block else ""
            _report(site, gap, setting.field, shown + _not_yet(gap))
    if isinstance(site.block, job.Task) and site.block.driver in DRIVER_SUPPORT:
        for key in site.block.config:
            if gap := DRIVER_SUPPORT[site.block.driver].get(key):
                _report(site, gap, "config", _not_yet(gap), key)


@functools.cache
def _doubtful(block: type[job.Block]) -> list[tuple[Setting, Gap | None]]:
    """The block's settings that have a gap, or are deprecated."""
    pairs = ((each, SUPPORT.get(block, {}).get(each.field)) for each in settings(block))
    return [(setting, gap) for setting, gap in pairs if gap or setting.deprecated]


def _not_yet(gap: Gap) -> str:
    return f"is not supported yet: {gap.consequence}"


def _report(site: Site, gap: Gap, field: str, complaint: str, *steps: str | int) -> None:
    report = site.error if gap.severity == "error" else site.warn
    report(field, complaint, *steps)
