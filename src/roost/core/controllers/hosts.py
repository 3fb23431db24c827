"""Keeps the record of who holds each host name, and begins the orders for certificates."""

from collections.abc import Iterable

from roost.core.agenda import earliest
from roost.core.controllers.base import Changes, SimpleController
from roost.core.routing import certificates, sites
from roost.model.registration import JobVersion
from roost.model.routing.publication import judge
from roost.model.routing.records import ROUTER_JOB, Host, Routing
from roost.model.routing.site import ANY_HOST
from roost.model.routing.tags import concerns_proxy

_ALL = "all"  # A name passes from job to job, so one pass judges them together.


class Hosts(SimpleController):
    name = "hosts"

    def keys(self) -> Iterable[str]:
        return [_ALL] if self.work.routings else []

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if not work.routings:
            return []
        own = changes[work.routings] or changes[work.hosts] or changes[work.certificates]
        pruned = (new for _, new in changes[work.stacks] if new and new.pruned_jobs)
        versions = filter(self._may_have_routes, changes.rows(work.versions))
        has_news = own or any(pruned) or any(versions)
        proxies = (each for each in changes.rows(work.allocations) if each.job == ROUTER_JOB)
        return [_ALL] if has_news or next(proxies, None) else []

    def settle(self, key: str) -> int | None:
        work, routing = self.work, self.work.routing
        found = sites.sites(work) if routing else []
        self._follow(holders := sites.holders(work, found))
        routes = (each.route for each in judge(found, holders) if not each.objection)
        secure = {name for each in routes if each.is_secure for name in each.hosts} - {ANY_HOST}
        times_ns = [self._order(routing, work.hosts[name]) for name in sorted(secure) if routing]
        for each in [each for each in work.certificates if each.id not in secure]:
            if each.expires_ns <= work.now_ns:  # Until then, a name that returns needs no order.
                work.delete(work.certificates, each)
            else:
                times_ns.append(each.expires_ns)
        return earliest(*times_ns)

    def _may_have_routes(self, version: JobVersion) -> bool:
        """Or its job may have had some until now."""
        work = self.work
        others = (work.routed_version[e.create_index] for e in work.versions_of_job[version.job])
        return any(others) or concerns_proxy(version.spec)

    def _follow(self, holders: dict[str, str]) -> None:
        work = self.work
        for gone in [each for each in work.hosts if each.name not in holders]:
            work.delete(work.hosts, gone)
        for name, namespace in holders.items():
            if known := work.hosts.get(name):
                work.update(work.hosts, known, namespace=namespace)
            else:
                work.put(work.hosts, Host(name=name, namespace=namespace, **work.birth()))

    def _order(self, routing: Routing, host: Host) -> int | None:
        work = self.work
        if host.order:
            return None
        if (due_ns := certificates.due_ns(work, routing, host)) > work.now_ns:
            return due_ns
        if certificates.can_order(work, routing, host):
            work.update(work.hosts, host, order=work.index)
        settled_ns = routing.modify_ns + certificates.START_NS
        return settled_ns if settled_ns > work.now_ns else None
