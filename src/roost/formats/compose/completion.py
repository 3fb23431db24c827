"""What the merged files leave unsaid: defaults, implied dependencies, and the files they name."""

from collections.abc import Iterator
from pathlib import Path

from roost.formats.compose.dotenv import read_variables
from roost.formats.compose.shapes import Context
from roost.formats.compose.tree import Node
from roost.model.problem import quoted

_SHARED_NAMESPACES = ("network_mode", "ipc", "pid", "uts", "cgroup")


def completed(root: Node, name: str, context: Context) -> Node:
    root = with_build_defaults(root, context.folder)
    services = {key: _service(each, context) for key, each in root.entries("services").items()}
    root = root.with_defaults(networks={})
    networks = root.value["networks"].with_defaults(default={})
    networks = networks.holding({k: v.with_defaults(ipam={}) for k, v in networks.value.items()})
    root = root.updated(services=root.value["services"].holding(services), networks=networks)
    for section in ("networks", "volumes", "configs", "secrets"):
        if resources := root.entries(section):
            named = {
                key: each.with_defaults(name=key if each.get("external") else f"{name}_{key}")
                for key, each in resources.items()
            }
            root = root.updated(**{section: root.value[section].holding(named)})
    return root.holding(
        {"name": root.value.get("name", root).holding(name)} | root.without("name").value
    )


def _service(service: Node, context: Context) -> Node:
    service = service.with_defaults(command=None, entrypoint=None)
    if not service.get("network_mode") and not service.get("provider"):
        service = service.with_defaults(networks={"default": None})
    if deploy := service.at("deploy"):
        if scale := service.at("scale"):
            deploy = deploy.with_defaults(replicas=scale)
        service = service.updated(deploy=deploy.with_defaults(resources={}, placement={}))
    if hosts := service.at("extra_hosts"):
        by_name = sorted(hosts.value, key=lambda host: host.value.partition("=")[0] + "=")
        service = service.updated(extra_hosts=hosts.holding(by_name))
    service = _over(service, "depends_on", dict(_implied_dependencies(service)))
    if dependencies := service.at("depends_on"):
        whole = {
            name: each.with_defaults(condition="service_started", required=True)
            for name, each in dependencies.value.items()
        }
        service = service.updated(depends_on=dependencies.holding(whole))
    service = _over(service, "environment", _from_files(service, "env_file", context))
    service = _over(service, "labels", _from_files(service, "label_file", context))
    return service.without("env_file")


def with_build_defaults(root: Node, folder: Path) -> Node:
    """Apart from the other defaults, since an included project has a folder of its own."""
    services = dict(root.entries("services"))
    for name, service in services.items():
        if build := service.at("build"):
            if not build.get("dockerfile_inline"):
                build = build.with_defaults(dockerfile="Dockerfile")
            services[name] = service.updated(build=build.with_defaults(context=str(folder)))
    return root.updated(services=root.value["services"].holding(services)) if services else root


def _over(service: Node, key: str, defaults: dict[str, Node]) -> Node:
    """The service with `defaults` under the entries that it has at `key`."""
    if not defaults:
        return service
    own = service.at(key) or service.child({})
    return service.updated(**{key: own.holding(defaults | own.value)})


def _implied_dependencies(service: Node) -> Iterator[tuple[str, Node]]:
    for source in service.items("volumes_from"):
        if not source.value.startswith("container:"):
            yield source.value.partition(":")[0], source.child({})
    for link in service.items("links"):
        yield link.value.partition(":")[0], link.child({"restart": True})
    for key in _SHARED_NAMESPACES:
        if (mode := service.at(key)) and mode.value.startswith("service:"):
            yield mode.value.removeprefix("service:"), mode.child({"restart": True})


def _from_files(service: Node, key: str, context: Context) -> dict[str, Node]:
    found: dict[str, Node] = {}
    own = {k: v.value for k, v in service.entries("environment").items() if v.value is not None}
    for entry in service.items(key):
        file, form = Path(entry.get("path") or entry.value), entry.get("format")
        if form not in (None, "raw"):
            context.report.error(entry.place, f'the only format is "raw", not {quoted(form)}')
        elif entry.get("required") is not False or file.exists():
            above = {name: node.value for name, node in found.items()}
            outer = own | dict(context.variables)
            found |= read_variables(
                file, entry.place, outer, context.report, above=above, raw=form == "raw"
            )
    return found
