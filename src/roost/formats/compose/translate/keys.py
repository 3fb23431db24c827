"""Every key of a Compose file, and what Roost makes of it, as docs/reference/compose.md lists.

A key that is ignored gets a warning, and one without which the service would run wrongly gets an
error; neither if its value is empty or false. A row covers all within its keys, unless another
section is about them. A key that no row names is ignored, and so it is named too.
"""

from typing import Literal, NamedTuple

from roost.formats.compose.translate.part import Part


class Row(NamedTuple):
    verdict: Literal["honoured", "limited", "ignored", "refused"]
    keys: str
    words: str
    """For the manual. Of an ignored or refused key, also the end of its warning or error."""


def _honoured(keys: str, words: str = "") -> Row:
    return Row("honoured", keys, words)


def _limited(keys: str, words: str) -> Row:
    """The module that reads it names the values that are not honoured."""
    return Row("limited", keys, words)


def _ignored(keys: str, words: str) -> Row:
    return Row("ignored", keys, words)


def _refused(keys: str, words: str) -> Row:
    return Row("refused", keys, words)


_UPDATE = (
    _honoured("parallelism order"),
    _honoured("delay monitor", "A new replica must stay healthy for the longer of the two"),
    _limited("failure_action", "`continue` tries a failed replica again, and does not pass it"),
    _ignored("max_failure_ratio", "one replica that fails is a failure"),
)
_USE_OF_FILE = (_honoured("source target uid gid mode"),)
_FILE = (
    _honoured("name file environment content external"),
    _ignored("labels", "only services keep their labels"),
    _refused("driver driver_opts", "Roost has no plug-ins; use `roost secret create`"),
    _refused("template_driver", "the file would not be rendered; use a job's `template` block"),
)

# A section is the path to its keys, in which `*` is any name or any item of a list.
KEYS: dict[str, tuple[Row, ...]] = {
    "": (
        _honoured("name services networks volumes configs secrets include"),
        _ignored("models", "Roost runs no models"),
    ),
    "services.*": (
        _honoured("image platform entrypoint command working_dir user group_add init"),
        _honoured("environment env_file extends profiles stdin_open tty read_only shm_size"),
        _honoured("healthcheck stop_signal stop_grace_period restart depends_on deploy scale"),
        _honoured("cap_add cap_drop security_opt sysctls ulimits"),
        _honoured("mem_limit mem_reservation cpus cpu_quota cpu_period cpuset pids_limit"),
        _honoured("networks ports expose dns dns_search dns_opt extra_hosts"),
        _honoured("volumes tmpfs configs secrets"),
        _honoured("container_name hostname links", "More names for the service on its networks"),
        _honoured("labels label_file", "Tags in the catalogue"),
        _honoured("privileged devices", "Where the node allows them"),
        _limited(
            "network_mode", "`host`, `none`, `bridge`, or [another service's](#sharing-a-network)"
        ),
        _limited("volumes_from", "The volumes that the other service lists, and not its image's"),
        _limited("post_start pre_stop", "Not `privileged`. See [Hooks](#hooks)"),
        _limited("pid ipc uts cgroup", "`host`, where the node allows it"),
        _limited("oom_score_adj", "0 or more"),
        _limited("pull_policy", "`always`, `missing` or `build`"),
        _limited("logging", "`json-file` and `local`, with `max-size` and `max-file`; or `none`"),
        _honoured("build", "See [Builds](builds.md)"),
        _ignored("develop attach", "it is for `docker compose` on a developer's machine"),
        _ignored("annotations", "only labels are kept"),
        _ignored("domainname", "put the whole name in hostname"),
        _ignored("mac_address", "Roost chooses addresses"),
        _ignored("external_links", "services on a shared network reach each other by name"),
        _ignored("pull_refresh_after", "a node pulls an image that it lacks"),
        _ignored(
            "cpu_shares cpu_count cpu_percent cpu_rt_period cpu_rt_runtime",
            "use cpus for a limit, and deploy.resources.reservations.cpus for a share",
        ),
        _ignored("memswap_limit mem_swappiness oom_kill_disable", "only memory has a limit"),
        _ignored("blkio_config storage_opt", "disks have no limits"),
        _ignored("cgroup_parent", "Roost makes each task's cgroup"),
        _ignored("userns_mode", "containers have the node's users"),
        _ignored("isolation credential_spec", "it is for Windows"),
        _refused("runtime", "every container runs on the node's own OCI runtime"),
        _refused("device_cgroup_rules", "name each device under devices"),
        _refused("gpus", "Roost does not place by GPU; use devices and a placement constraint"),
        _refused("pre_start", "use a service that this one awaits, or the entrypoint"),
        _refused("use_api_socket", "Roost's nodes run no Docker daemon"),
        _refused("provider models", "Roost runs only images"),
    ),
    "services.*.build": (
        _honoured("context dockerfile dockerfile_inline args target secrets ssh labels"),
        _honoured("network extra_hosts shm_size no_cache pull cache_from cache_to"),
        _limited("additional_contexts", "Not `service:`"),
        _limited("platforms", "The first"),
        _ignored("tags", "the image goes to the cluster, and to no registry"),
        _ignored("provenance sbom", "the cluster keeps no attestations"),
        _ignored("no_cache_filter ulimits isolation", "not every builder has it"),
        _refused("privileged entitlements", "not every builder has it; build and push the image"),
    ),
    "services.*.deploy": (
        _honoured("mode replicas placement resources restart_policy update_config rollback_config"),
        _honoured("labels", "Tags in the catalogue"),
        _limited("endpoint_mode", "`dnsrr` acts as `vip`; `tasks.NAME` lists the replicas"),
    ),
    "services.*.deploy.placement": (_honoured("constraints preferences max_replicas_per_node"),),
    "services.*.deploy.resources.limits": (_honoured("cpus memory pids"),),
    "services.*.deploy.resources.reservations": (
        _honoured("cpus memory"),
        _refused(
            "devices generic_resources",
            "Roost does not place by device; use the service's devices and a placement constraint",
        ),
    ),
    "services.*.deploy.restart_policy": (_honoured("condition delay max_attempts window"),),
    "services.*.deploy.update_config": _UPDATE,
    "services.*.deploy.rollback_config": _UPDATE,
    "services.*.healthcheck": (
        _honoured("test interval timeout retries start_period start_interval disable"),
    ),
    "services.*.depends_on.*": (
        _honoured("condition required"),
        _limited("restart", "Only `false`"),
    ),
    "services.*.ports.*": (
        _honoured("target published mode host_ip protocol"),
        _ignored("name app_protocol", "a port is known by its number"),
    ),
    "services.*.networks.*": (
        _honoured("aliases priority gw_priority"),
        _limited("ipv4_address", "For a single replica"),
        _ignored("ipv6_address link_local_ips mac_address", "Roost chooses addresses"),
        _ignored("interface_name driver_opts", "Roost sets up the interfaces"),
    ),
    "services.*.volumes.*": (
        _limited("type", "`volume`, `bind` or `tmpfs`"),
        _honoured("source target read_only bind volume tmpfs"),
        _honoured("consistency", "It means nothing on Linux"),
    ),
    "services.*.volumes.*.bind": (
        _honoured("create_host_path propagation"),
        _ignored("selinux", "the path is not relabelled"),
        _ignored("recursive", "the mounts within the path come with it"),
    ),
    "services.*.volumes.*.volume": (
        _honoured("subpath", "A missing folder is made"),
        _limited("nocopy", "With `driver_opts`"),
        _ignored("labels", "only services keep their labels"),
    ),
    "services.*.volumes.*.tmpfs": (_honoured("size mode"),),
    "services.*.configs.*": _USE_OF_FILE,
    "services.*.secrets.*": _USE_OF_FILE,
    "networks.*": (
        _honoured("name external attachable ipam internal"),
        _limited("enable_ipv4", "Only `true`"),
        _limited("driver", "`overlay` or `bridge`; both span the cluster"),
        _limited("driver_opts", "`host_binding_ipv4`. The cluster decides what is `encrypted`"),
        _ignored("enable_ipv6", "overlays are IPv4 only"),
        _ignored("labels", "only services keep their labels"),
    ),
    "networks.*.ipam": (
        _honoured("config"),
        _ignored("driver options", "Roost gives out the addresses"),
    ),
    "networks.*.ipam.config.*": (
        _honoured("subnet"),
        _ignored("gateway ip_range aux_addresses", "the whole subnet is for the services"),
    ),
    "volumes.*": (
        _honoured("name external"),
        _limited("driver driver_opts", "`local`. A plug-in's volume becomes a local one"),
        _ignored("labels", "only services keep their labels"),
    ),
    "configs.*": _FILE,
    "secrets.*": _FILE,
}

_UNKNOWN = _ignored("", "Roost has nothing like it")
_AS_GOOD_AS_UNSET = {
    "networks.*.ipam": {"driver": "default"},
    "services.*": {"runtime": "runc", "userns_mode": "host"},
}


def check_keys(root: Part) -> None:
    for section, rows in KEYS.items():
        by_key = {key: row for row in rows for key in row.keys.split()}
        usual = _AS_GOOD_AS_UNSET.get(section, {})
        for part in (each for holder in _matching(root, section) for each in holder):
            row = by_key.get(part.name, _UNKNOWN)
            if not part or part.name.startswith("x-") or part.value == usual.get(part.name):
                continue
            if row.verdict == "ignored":
                part.ignored(row.words)
            elif row.verdict == "refused":
                part.error(f"is not supported: {row.words}")


def _matching(root: Part, section: str) -> list[Part]:
    parts = [root]
    for step in filter(None, section.split(".")):
        parts = [each for part in parts for each in (part if step == "*" else [part[step]])]
    return parts
