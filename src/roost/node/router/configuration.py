"""Traefik's dynamic configuration, as a value computed from the node's view."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from roost.model.overlay import Overlay
from roost.model.routing.publication import Judged, judge
from roost.model.routing.rules import any_host, call
from roost.model.routing.site import ANY_HOST, Backend, ProxySettings, Target, Upstream

CHALLENGES = "/.well-known/acme-challenge/"
MARK_HOST = "mark.roost.internal"  # At this name, the proxy answers for its configuration's digest.

_FIRST = 2**31 - 2000  # Above any job's priority.
_NOTHING = "noop@internal"
# A request that no replica accepts is tried again for about half a minute, which spans an update of
# a single replica. One that a replica has begun to read is never repeated.
_WAIT = {"retry": {"attempts": 200, "initialInterval": "100ms"}}
# Replicas have no names for a certificate to have, and the way to them is the cluster's own.
_TRANSPORT = {"insecureSkipVerify": True, "forwardingTimeouts": {"dialTimeout": "1s"}}

Document = dict[str, Any]


def configuration(
    view: Overlay, settings: ProxySettings, certificates: Iterable[str], challenge_port: int
) -> tuple[bytes, str]:
    """The file, and its mark. `certificates` are paths as the proxy sees them."""
    http = _Http(view, settings)
    http.add_challenges(challenge_port)
    files = [{"certFile": each, "keyFile": each} for each in sorted(certificates)]
    document = {"http": http.parts, **({"tls": {"certificates": files}} if files else {})}
    mark = hashlib.sha256(_encoded(document)).hexdigest()[:16]
    http.add_router("mark", f"{call('Host', MARK_HOST)} && {call('Path', f'/{mark}')}", _FIRST)
    return _encoded(document), mark


def _encoded(document: Document) -> bytes:
    """JSON is YAML. Traefik runs the file as a template first, so no label may keep its braces."""
    text = json.dumps(document, ensure_ascii=False, sort_keys=True)
    return re.sub(r"\{(?=\{)", r"\\u007b", text).encode()


class _Http:
    def __init__(self, view: Overlay, settings: ProxySettings) -> None:
        port = {} if settings.https_port == 443 else {"port": str(settings.https_port)}
        redirect = {"redirectScheme": {"scheme": "https", "permanent": True, **port}}
        self.parts: Document = {
            "routers": {},
            "services": {},
            "middlewares": {"wait": _WAIT, "https": redirect},
            "serversTransports": {"replicas": _TRANSPORT | {"maxIdleConnsPerHost": 200}},
        }
        self._holders = {each.name: each.namespace for each in view.hosts}
        self._targets = defaultdict[tuple[str, str], list[tuple[Backend, Target]]](list)
        for backend in sorted(view.backends, key=lambda each: each.id):
            for target in backend.targets:
                self._targets[backend.job, target.upstream].append((backend, target))
        sites = sorted(view.sites, key=lambda each: each.job)
        for each in judge(sites, self._holders):
            # A name that nobody holds yet is not yet anybody's to serve.
            if not each.objection and self._holders.keys() >= {*each.route.hosts}:
                self._add(each)

    def add_router(self, name: str, rule: str, priority: int, **more: object) -> None:
        usual = {"rule": rule, "priority": priority, "service": _NOTHING, "entryPoints": ["web"]}
        self.parts["routers"][name] = usual | more

    def add_challenges(self, port: int) -> None:
        servers = [{"url": f"http://127.0.0.1:{port}"}]
        self.parts["services"]["challenges"] = {"loadBalancer": {"servers": servers}}
        self.add_router("challenges", call("PathPrefix", CHALLENGES), _FIRST, service="challenges")

    def _add(self, judged: Judged) -> None:
        site, route, rule = judged.site, judged.route, judged.route.rule
        others = [host for host, space in self._holders.items() if space != site.namespace]
        if route.hosts == (ANY_HOST,) and others:
            rule = f"{rule} && !{any_host(others)}"
        name = _name(site.job, route.name, route.rule, route.upstream)
        chain = {f"{name}-{at}": each for at, each in enumerate(judged.middlewares)}
        self.parts["middlewares"] |= chain
        upstream = next(each for each in site.upstreams if each.id == route.upstream)
        own = {"service": self._service(site.job, upstream), "middlewares": [*chain, "wait"]}
        if route.is_plain:
            self.add_router(f"{name}-http", rule, route.priority, **own)
        if route.is_secure:
            secure = {"entryPoints": ["websecure"], "tls": {}}
            self.add_router(f"{name}-https", rule, route.priority, **own | secure)
        if route.is_secure and not route.is_plain:
            self.add_router(
                f"{name}-redirect", rule, route.priority - 1 or -1, middlewares=["https"]
            )

    def _service(self, job: str, upstream: Upstream) -> str:
        found = self._targets[job, upstream.id]
        chosen = [each for each in found if each[1].state == "serving"]
        chosen = chosen or [each for each in found if each[1].state == "coming"]
        canaries = sum(backend.canary for backend, _ in chosen)
        weights, percent = {True: 1, False: 1}, upstream.canary_percent
        if percent is not None and 0 < canaries < len(chosen):
            weights = {True: percent * (len(chosen) - canaries), False: (100 - percent) * canaries}
        servers = [
            {"url": f"{upstream.scheme}://{_place(target)}", "weight": weights[backend.canary]}
            for backend, target in chosen
            if weights[backend.canary]
        ]
        balancer = upstream.options | {"serversTransport": "replicas"}
        name = _name(job, upstream.id)
        self.parts["services"][name] = {"loadBalancer": balancer | {"servers": servers}}
        return name


def _place(target: Target) -> str:
    host = f"[{target.address}]" if ":" in target.address else target.address
    return f"{host}:{target.port}"


def _name(job: str, *parts: str) -> str:
    """It shows in the proxy's log, and is one job's alone."""
    digest = hashlib.sha256(json.dumps([job, *parts]).encode()).hexdigest()[:16]
    return f"{re.sub('[^A-Za-z0-9]+', '-', job)[:60]}-{digest}"
