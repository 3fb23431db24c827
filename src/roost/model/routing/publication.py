"""Which routes are in force, given all sites and who holds each host name.

Nodes configure the proxy by this, and `roost why` explains by it.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from roost.model.problem import quoted
from roost.model.registration import job_name_for
from roost.model.routing.site import ANY_HOST, Route, Site
from roost.model.routing.tags import plain_name

_MOST_MIDDLEWARES = 100


class Judged(NamedTuple):
    site: Site
    route: Route
    middlewares: list[dict[str, Any]]  # With chains undone.
    conflict: str = ""  # Who has its host name, or the very same route.
    fault: str = ""

    @property
    def objection(self) -> str:
        return self.conflict or self.fault


def judge(sites: Iterable[Site], holders: Mapping[str, str]) -> list[Judged]:
    """`holders` has each host name's namespace. Of two equal routes, the first site's stands."""
    sites = list(sites)
    proxies = {each.namespace: each.job for each in sites if each.is_proxy}
    shared: dict[str, dict[str, dict[str, Any]]] = {}
    for site in reversed(sites):
        shared.setdefault(site.namespace, {}).update(site.middlewares)
    taken: dict[tuple[str, bool], str] = {}
    judged = []
    for site, route in ((each, route) for each in sites for route in each.routes):
        if route.is_label and (proxy := proxies.get(site.namespace)):
            fault = f"it is left to {job_name_for(site.job, proxy)}, the namespace's own proxy"
            judged.append(Judged(site, route, [], fault=fault))
            continue
        try:
            chain = _chain(route, shared[site.namespace] | site.middlewares)
        except ValueError as error:
            judged.append(Judged(site, route, [], fault=str(error)))
            continue
        judged.append(Judged(site, route, chain, _conflict(site, route, holders, taken)))
    return judged


def _conflict(
    site: Site, route: Route, holders: Mapping[str, str], taken: dict[tuple[str, bool], str]
) -> str:
    for host in route.hosts:
        if (holder := holders.get(host, site.namespace)) != site.namespace:
            what = "routing without a host name" if host == ANY_HOST else f"the name {quoted(host)}"
            return f"{what} belongs to the namespace {quoted(holder)}"
    keys = [(route.rule, s) for s, on in ((False, route.is_plain), (True, route.is_secure)) if on]
    if rival := next((taken[each] for each in keys if taken.get(each, site.job) != site.job), ""):
        return f"{job_name_for(site.job, rival)} has the same route"
    taken |= dict.fromkeys(keys, site.job)
    return ""


def _chain(route: Route, defined: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    chain: list[dict[str, Any]] = []
    waiting = list(reversed(route.middlewares))
    for _ in range(_MOST_MIDDLEWARES):
        if not waiting:
            return chain
        if (found := defined.get(plain_name(name := waiting.pop()))) is None:
            raise ValueError(f"no job of the namespace defines a usable middleware {quoted(name)}")
        if "chain" in found:
            waiting += reversed(found["chain"]["middlewares"])
        else:
            chain.append(found)
    raise ValueError(f"it has over {_MOST_MIDDLEWARES} middlewares, or a chain holds itself")
