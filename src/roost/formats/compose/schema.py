"""Every key of the Compose specification, and its shape. `translate` says which Roost runs."""

from dataclasses import replace
from operator import itemgetter

from roost.formats.compose import mounts, short_forms
from roost.formats.compose.ports import ports
from roost.formats.compose.shapes import (
    Context,
    Kept,
    Shape,
    anything,
    between,
    count,
    duration,
    fields,
    flag,
    integer,
    list_of,
    map_of,
    named,
    number,
    one_of,
    one_or,
    pairs,
    path,
    shorthand,
    size,
    text,
    text_set,
    texts,
    whole,
)
from roost.formats.compose.short_forms import command, environment, extra_hosts, names_or
from roost.formats.compose.tree import Node

_LABELS = pairs(text)
_OPTIONS = map_of(text)
_ULIMITS = map_of(short_forms.ulimit)

_BUILD = fields(
    additional_contexts=pairs(short_forms.build_context),
    args=short_forms.build_arguments,
    cache_from=texts,
    cache_to=texts,
    context=short_forms.build_context,
    dockerfile=text,
    dockerfile_inline=text,
    entitlements=text_set,
    extra_hosts=extra_hosts,
    isolation=text,
    labels=_LABELS,
    network=text,
    no_cache=flag,
    no_cache_filter=one_or(texts),
    platforms=text_set,
    privileged=flag,
    provenance=text,
    pull=flag,
    sbom=text,
    secrets=mounts.build_secrets,
    shm_size=size,
    ssh=anything,
    tags=text_set,
    target=text,
    ulimits=_ULIMITS,
)

_ROLLOUT = fields(
    parallelism=Kept(count),
    delay=duration,
    failure_action=text,
    monitor=duration,
    max_failure_ratio=number,
    order=one_of("start-first", "stop-first"),
)

_DEVICE_FIELDS = fields(
    capabilities=texts,
    count=short_forms.device_count,
    device_ids=texts,
    driver=text,
    options=pairs(text),
)


def _device_request(node: Node, context: Context) -> Node:
    request = _DEVICE_FIELDS(node, context)
    if request.get("device_ids") and request.get("count"):
        raise ValueError('has both "count" and "device_ids"; keep one')
    return request if request.get("device_ids") else request.with_defaults(count=-1)


_DEPLOY = fields(
    mode=text,
    replicas=Kept(count),
    endpoint_mode=text,
    labels=_LABELS,
    update_config=Kept(_ROLLOUT),
    rollback_config=Kept(_ROLLOUT),
    resources=fields(
        limits=Kept(fields(cpus=number, memory=size, pids=integer)),
        reservations=Kept(
            fields(
                cpus=number,
                memory=size,
                devices=list_of(_device_request),
                generic_resources=list_of(
                    fields(discrete_resource_spec=fields(kind=text, value=number))
                ),
            )
        ),
    ),
    restart_policy=Kept(
        fields(condition=text, delay=duration, max_attempts=Kept(count), window=duration)
    ),
    placement=fields(
        constraints=text_set, preferences=list_of(fields(spread=text)), max_replicas_per_node=count
    ),
)

_HEALTHCHECK = fields(
    test=whole(short_forms.health_test),
    interval=duration,
    timeout=duration,
    retries=Kept(count),
    start_period=duration,
    start_interval=duration,
    disable=flag,
)

_DEPENDENCY = fields(
    condition=one_of("service_started", "service_healthy", "service_completed_successfully"),
    restart=flag,
    required=Kept(flag),
)

_MEMBERSHIP = fields(
    aliases=text_set,
    driver_opts=_OPTIONS,
    gw_priority=integer,
    interface_name=text,
    ipv4_address=text,
    ipv6_address=text,
    link_local_ips=text_set,
    mac_address=text,
    priority=integer,
)

_HOOK_KEYS: dict[str, Shape] = {
    "command": command,
    "environment": environment,
    "privileged": flag,
    "user": text,
    "working_dir": text,
}
_HOOK = fields("command", **_HOOK_KEYS)

_WATCH = fields(
    "path",
    "action",
    path=path,
    action=one_of("rebuild", "sync", "restart", "sync+restart", "sync+exec"),
    target=text,
    ignore=one_or(texts),
    include=one_or(texts),
    exec=_HOOK,
    initial_sync=flag,
)

_RATES = list_of(fields(path=text, rate=size))
_BLOCK_IO = fields(
    weight=count,
    weight_device=list_of(fields(path=text, weight=count)),
    device_read_bps=_RATES,
    device_read_iops=_RATES,
    device_write_bps=_RATES,
    device_write_iops=_RATES,
)

_ENV_FILE = shorthand("path", fields("path", path=path, required=Kept(flag), format=text))


def _logging(node: Node, context: Context) -> Node:
    return replace(fields(driver=text, options=_OPTIONS)(node, context), identity="logging")


_BACKUP = fields(
    schedule=text, time_zone=text, keep=Kept(count), command=whole(one_or(list_of(text)))
)

_SERVICE = fields(
    annotations=_LABELS,
    attach=Kept(flag),
    blkio_config=_BLOCK_IO,
    build=Kept(shorthand("context", _BUILD)),
    cap_add=text_set,
    cap_drop=text_set,
    cgroup=one_of("host", "private"),
    cgroup_parent=text,
    command=command,
    configs=mounts.configs,
    container_name=text,
    cpu_count=count,
    cpu_percent=between(0, 100),
    cpu_period=integer,
    cpu_quota=integer,
    cpu_rt_period=text,
    cpu_rt_runtime=text,
    cpu_shares=integer,
    cpus=number,
    cpuset=text,
    credential_spec=fields(config=text, file=text, registry=text),
    depends_on=names_or(_DEPENDENCY, condition="service_started", required=True),
    deploy=Kept(_DEPLOY),
    develop=fields(watch=list_of(_WATCH)),
    device_cgroup_rules=text_set,
    devices=mounts.devices,
    dns=short_forms.name_servers,
    dns_opt=text_set,
    dns_search=one_or(text_set),
    domainname=text,
    entrypoint=command,
    env_file=one_or(list_of(_ENV_FILE, itemgetter("path"))),
    environment=environment,
    expose=text_set,
    extends=shorthand("service", fields("service", service=text, file=path)),
    external_links=text_set,
    extra_hosts=extra_hosts,
    gpus=short_forms.all_or(list_of(_device_request)),
    group_add=text_set,
    healthcheck=Kept(_HEALTHCHECK),
    hostname=text,
    image=Kept(text),
    init=Kept(flag),
    ipc=text,
    isolation=text,
    label_file=one_or(list_of(path, identity=str)),
    labels=_LABELS,
    links=text_set,
    logging=Kept(_logging),
    mac_address=text,
    mem_limit=size,
    mem_reservation=size,
    mem_swappiness=size,
    memswap_limit=size,
    models=names_or(fields(endpoint_var=text, model_var=text)),
    network_mode=text,
    networks=names_or(_MEMBERSHIP),
    oom_kill_disable=flag,
    oom_score_adj=between(-1000, 1000),
    pid=text,
    pids_limit=integer,
    platform=text,
    ports=ports,
    post_start=list_of(_HOOK),
    pre_start=list_of(fields(image=text, per_replica=flag, **_HOOK_KEYS)),
    pre_stop=list_of(_HOOK),
    privileged=flag,
    profiles=text_set,
    provider=fields("type", type=text, options=map_of(one_or(texts))),
    pull_policy=short_forms.pull_policy,
    pull_refresh_after=text,
    read_only=flag,
    restart=text,
    runtime=text,
    scale=Kept(count),
    secrets=mounts.secrets,
    security_opt=text_set,
    shm_size=size,
    stdin_open=flag,
    stop_grace_period=duration,
    stop_signal=text,
    storage_opt=_OPTIONS,
    sysctls=pairs(text),
    tmpfs=one_or(list_of(text, lambda each: each.partition(":")[0])),
    tty=flag,
    ulimits=_ULIMITS,
    use_api_socket=flag,
    user=text,
    userns_mode=text,
    uts=text,
    volumes=mounts.volumes,
    volumes_from=text_set,
    working_dir=text,
    **{"x-roost-backup": Kept(_BACKUP)},
)


def _resource(**shapes: Shape) -> Shape:
    """A network, volume, config or secret. `external: {name: …}` is an older form."""
    long_form = fields(name=text, external=flag, labels=_LABELS, **shapes)

    def read(node: Node, context: Context) -> Node:
        external = node.at("external")
        if external and isinstance(external.value, dict):
            name = context.read(fields(name=text), external).at("name")
            if name and node.get("name") not in (None, name.value):
                raise ValueError('"name" and "external.name" differ; keep only "name"')
            node = node.updated(external=external.holding(True), name=name or node.at("name"))
        return long_form(node, context)

    return read


_SUBNET = fields(subnet=text, ip_range=text, gateway=text, aux_addresses=_OPTIONS)
_NETWORK = _resource(
    attachable=flag,
    driver=text,
    driver_opts=_OPTIONS,
    enable_ipv4=Kept(flag),
    enable_ipv6=Kept(flag),
    internal=flag,
    ipam=fields(driver=text, config=whole(list_of(_SUBNET)), options=_OPTIONS),
)


def _volume(node: Node, context: Context) -> Node:
    volume = _resource(driver=text, driver_opts=_OPTIONS)(node, context)
    device = volume.at("driver_opts", "device")
    is_bind = volume.get("driver") == "local" and volume.get("driver_opts", "o") == "bind"
    if not (is_bind and device and device.value):
        return volume
    options = volume.value["driver_opts"].updated(device=path(device, context))
    return volume.updated(driver_opts=options)


_FILE_KEYS: dict[str, Shape] = {"file": path, "environment": text, "template_driver": text}
_INCLUDE = fields(
    "path", path=one_or(list_of(path)), env_file=one_or(list_of(path)), project_directory=path
)

DOCUMENT = fields(
    version=anything,
    name=text,
    include=list_of(shorthand("path", _INCLUDE)),
    services=named(_SERVICE),
    networks=named(_NETWORK),
    volumes=named(_volume),
    configs=named(_resource(content=Kept(text), **_FILE_KEYS)),
    secrets=named(_resource(driver=text, driver_opts=_OPTIONS, **_FILE_KEYS)),
    models=named(fields("model", model=text, name=text, context_size=count, runtime_flags=texts)),
)

SECTIONS = ("services", "networks", "volumes", "configs", "secrets", "models")
"""The top-level keys that hold things by name."""
