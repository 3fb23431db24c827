"""The service catalogue, with Nomad's field names and with Consul's.

Both see every service, whatever its provider. Only Consul's `service` looks at health.
"""

import hashlib
import re
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, Query, TemplateError
from roost.formats.templates.values import Struct, TextMap, to_bytes
from roost.model.problem import quoted

_SELECTOR = re.compile(r"(?:(?P<tag>[^@|]+)\.)?(?P<name>[\w-]+)(?:@(?P<place>[\w.-]+))?(?:~\w+)?")
_STATES = ("any", "passing", "warning", "critical", "maintenance")


def _instances(context: Context, selector: str) -> tuple[list[dict[str, Any]], str]:
    """Those that [TAG.]NAME[@PLACE] selects, and the place."""
    if not selector:
        return [], ""
    if not (match := _SELECTOR.fullmatch(selector)):
        raise TemplateError(f"{quoted(selector)} is not like NAME or TAG.NAME")
    found = context.surroundings.ask(Query("service", match["name"])) or []
    context.spend(len(found))
    tagged = [each for each in found if not match["tag"] or match["tag"] in (each["Tags"] or ())]
    return sorted(tagged, key=lambda each: each["ID"]), match["place"] or ""


def _nomad_service(context: Context, *arguments: Any) -> list[Struct]:
    match arguments:
        case [str(selector)]:
            instances, _ = _instances(context, selector)
        case [int(count), str(key), str(selector)] if count >= 0:
            # Rendezvous hashing: an instance that comes or goes moves few keys.
            instances, _ = _instances(context, selector)
            instances.sort(key=lambda each: hashlib.sha256(to_bytes(key + each["ID"])).digest())
            del instances[count:]
        case _:
            raise TemplateError("takes a name, or a count, a key and a name")
    return [Struct("service", _nomad_fields(each)) for each in instances]


def _nomad_fields(instance: dict[str, Any]) -> dict[str, Any]:
    return {
        "ID": instance["ID"],
        "Name": instance["ServiceName"],
        "Node": instance["NodeID"],
        "Address": instance["Address"],
        "Port": instance["Port"],
        "Datacenter": instance["Datacenter"],
        "Tags": sorted(instance["Tags"] or ()),
        "JobID": instance["JobID"],
        "AllocID": instance["AllocID"],
    }


def _service(context: Context, first: str, *more: str) -> list[Struct]:
    selector, _, filters = "|".join((first, *more)).partition("|")
    states = [state.strip() for state in (filters or "passing").replace("|", ",").split(",")]
    if unknown := [state for state in states if state not in _STATES]:
        raise TemplateError(f"{quoted(unknown[0])} is none of {', '.join(_STATES)}")
    instances, datacenter = _instances(context, selector)
    return [
        Struct("service", _consul_fields(each))
        for each in sorted(instances, key=lambda each: each["NodeName"])
        if datacenter in ("", each["Datacenter"]) and ("any" in states or _status(each) in states)
    ]


def _status(instance: dict[str, Any]) -> str:
    return "passing" if instance["Healthy"] else "critical"


def _consul_fields(instance: dict[str, Any]) -> dict[str, Any]:
    return {
        "Node": instance["NodeName"],
        "NodeID": instance["NodeID"],
        "NodeAddress": instance["Address"],
        "ServiceMeta": TextMap(instance["Meta"] or {}),
        "Address": instance["Address"],
        "ID": instance["ID"],
        "Name": instance["ServiceName"],
        "Tags": sorted(instance["Tags"] or ()),
        "Status": _status(instance),
        "Port": instance["Port"],
    }


def _services(context: Context, place: str = "") -> list[Struct]:
    if place:
        raise TemplateError(f"lists the whole cluster; leave out {quoted(place)}")
    namespaces = context.surroundings.ask(Query("services")) or []
    services = [service for each in namespaces for service in each["Services"]]
    return [
        Struct("service", {"Name": each["ServiceName"], "Tags": sorted(each["Tags"] or ())})
        for each in sorted(services, key=lambda each: each["ServiceName"])
    ]


FUNCTIONS: Functions = {
    "nomadService": _nomad_service,
    "nomadServices": _services,
    "service": _service,
    "services": _services,
}
