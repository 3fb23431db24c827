"""Routing, its routes and its certificates."""

from collections.abc import Callable, Iterator

from roost.api.views import Json
from roost.api.views.fields import job_fields, stamps
from roost.core.routing.certificates import in_use
from roost.core.routing.sites import judged
from roost.model.routing.publication import Judged
from roost.model.routing.records import ROUTER_JOB, Certificate, Routing
from roost.model.routing.site import ANY_HOST, Backend
from roost.server.routing_entries import router_or_backend
from roost.state.tables import Tables


def routing_view(state: Tables, shows: Callable[[str], bool], now_ns: int) -> Json:
    if (routing := state.routing) is None:
        return {"Enabled": False, "Proxies": [], "Routes": []}
    spec, proxies = routing.spec, (each for each in state.relevant[ROUTER_JOB] if each.live)
    routes = (each for each in judged(state) if shows(each.site.job))
    return {
        "Enabled": True,
        "Issuer": spec.issuer,
        "HTTPPort": spec.http_port,
        "HTTPSPort": spec.https_port,
        "Authority": routing.authority,
        "Proxies": [{"NodeName": each.node_name, "Up": each.is_up} for each in proxies],
        "Routes": [_route_view(state, routing, each, now_ns) for each in routes],
    }


def _route_view(state: Tables, routing: Routing, found: Judged, now_ns: int) -> Json:
    route, spec = found.route, routing.spec
    scheme, port = ("https", spec.https_port) if route.is_secure else ("http", spec.http_port)
    suffix = "" if port == (443 if route.is_secure else 80) else f":{port}"

    def host_view(name: str) -> Json:
        is_signed = route.is_secure and name != ANY_HOST and not found.objection
        host = state.hosts.get(name) if is_signed else None
        certificate = in_use(state, name, now_ns) if is_signed else None
        path = "" if route.is_label else route.name.removeprefix(name)
        return {
            "Name": name,
            "URL": f"{scheme}://{name}{suffix}{path}",
            "NeedsCertificate": is_signed,
            "CertificateExpires": certificate.expires_ns if certificate else None,
            "CertificateError": host.error if host else "",
        }

    return {
        **job_fields(found.site.job),
        "Name": route.name,
        "Rule": route.rule,
        "Hosts": list(map(host_view, route.hosts)),
        "Objection": found.objection,
        "Sample": next(_overlay_targets(state, found), None),
    }


def _overlay_targets(state: Tables, found: Judged) -> Iterator[Json]:
    for each in state.relevant[found.site.job]:
        backend = router_or_backend(state, each)
        for target in backend.targets if isinstance(backend, Backend) and backend.network else ():
            if target.upstream == found.route.upstream and target.state != "out":
                yield {"AllocID": each.id, "Port": target.port}


def certificate_view(certificate: Certificate) -> Json:
    return {
        "ID": certificate.id,
        "Names": certificate.names,
        "Issuer": certificate.issuer,
        "Expires": certificate.expires_ns,
        **stamps(certificate),
    }
