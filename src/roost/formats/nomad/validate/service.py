"""Rules for services and their checks."""

import re

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.text import REFERENCE
from roost.model.job import Check, CheckRestart, Service, Task
from roost.model.limits import MAX_NAME_BYTES
from roost.model.problem import did_you_mean, quoted
from roost.model.record import SECOND
from roost.model.routing.tags import CANARY, ROUTE, read_one_line, read_percent

_DNS_LABEL = re.compile(r"[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?")
_ON_UPDATE = ("require_healthy", "ignore_warnings", "ignore")
_ADDRESS_MODES = ("host", "driver", "alloc", "alloc_ipv6")


def check_service(service: Service, site: Site) -> None:
    name = service.name
    if len(name) > MAX_NAME_BYTES or not _DNS_LABEL.fullmatch(REFERENCE.sub("x", name)):
        site.wrong("name", "it must be up to 63 letters, digits and inner hyphens")
    elif REFERENCE.search(name) and site.group.overlays:
        site.wrong("name", "on an overlay network it is a DNS name, so it cannot vary at run time")
    _check_routes(service, site)
    site.one_of("provider", "consul", "nomad")
    site.one_of("on_update", *_ON_UPDATE)
    site.one_of("address_mode", "auto", *_ADDRESS_MODES)
    if service.address and service.address_mode != "auto":
        site.error("address", 'needs address_mode = "auto"')
    if service.provider == "nomad" and service.connect:
        site.error("connect", 'needs provider = "consul"')
    if service.connect and site.in_task:
        site.error("connect", "belongs in a group's service, not in a task's")
    _check_owner(service, site)
    for index, check in enumerate(service.checks):
        if check.type in ("http", "tcp", "grpc") and not (check.port or service.port):
            site.error("checks", "has no port, and its service has none either", index)
    if service.provider == "nomad":
        for each in site.within("checks"):
            each.one_of("type", "http", "tcp")


def check_check(check: Check, site: Site) -> None:
    site.one_of("type", "http", "tcp", "grpc", "script")
    site.one_of("on_update", *_ON_UPDATE)
    site.one_of("address_mode", "", *_ADDRESS_MODES)
    site.one_of("initial_status", "", "passing", "warning", "critical")
    site.at_least("interval_ns", SECOND)
    site.at_least("timeout_ns", SECOND)
    site.not_negative(
        "success_before_passing", "failures_before_warning", "failures_before_critical"
    )
    if check.type == "http":
        site.required("path")
        if not REFERENCE.search(check.protocol):
            site.one_of("protocol", "", "http", "https")
        if "://" in check.path.partition("?")[0]:
            site.wrong("path", "it must be a path, not a whole URL")
    elif check.type == "script":
        site.required("command", "task")
    if check.check_restart and check.on_update == "ignore":
        site.error("check_restart", 'cannot be used with on_update = "ignore"')
    _check_owner(check, site)


def check_check_restart(_: CheckRestart, site: Site) -> None:
    site.not_negative("limit", "grace_ns")


def _check_owner(block: Service | Check, site: Site) -> None:
    if site.in_task and isinstance(block, Service) and block.task != site.task.name:
        site.wrong("task", "within a task, it can only be that task")
    elif block.task and not site.in_task and site.group.task(block.task) is None:
        site.wrong("task", "the group has no such task")
    if block.address_mode == "driver" and not site.in_task:
        site.wrong("address_mode", "that is for a task's services only")
    elif block.address_mode.startswith("alloc") and site.in_task:
        site.wrong("address_mode", "that is for a group's services only")


def check_service_ports(task: Task, site: Site) -> None:
    """A task's services name ports that exist. A group's may give any number instead."""
    if not task.services:
        return
    networks = (*site.group.networks, *task.resources.networks)
    labels = {port.label for n in networks for port in (*n.reserved_ports, *n.dynamic_ports)}
    for service in site.within("services"):
        for each in (service, *service.within("checks")):
            block = each.block
            if not isinstance(block, Service | Check) or block.address_mode == "driver":
                continue
            if block.port and block.port not in labels:
                each.wrong("port", f"no network has that port{did_you_mean(block.port, labels)}")


def _check_routes(service: Service, site: Site) -> None:
    readers = {ROUTE: read_one_line, CANARY: read_percent}
    for field in ("tags", "canary_tags"):
        for key, _, value in (each.partition("=") for each in getattr(service, field)):
            if (name := key.strip().lower()).startswith("roost.") and name not in readers:
                site.warn(
                    field, f"{quoted(key)} means nothing to Roost{did_you_mean(name, readers)}"
                )
            try:
                if (read := readers.get(name)) and not REFERENCE.search(value):
                    read(value)
            except ValueError as error:
                site.error(field, f"in {key.strip()}, {error}")
