"""When a host name's certificate is ordered. The one that it has stays until a new one has come."""

from msgspec.structs import asdict

from roost.core.workspace import Workspace
from roost.model.duration import format_roughly
from roost.model.problem import quoted
from roost.model.record import HOUR, MINUTE
from roost.model.routing.records import (
    OWN_AUTHORITY,
    ROUTER_JOB,
    Certificate,
    Host,
    Issued,
    NoteOrder,
    Routing,
    certificate_path,
)
from roost.model.variable import variable_key
from roost.state.draft import Draft
from roost.state.tables import Tables

# Let's Encrypt allows a name five failures an hour.
_WAITS_NS = (2 * MINUTE, 8 * MINUTE, 20 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR)
START_NS = MINUTE
_WARNING_NS = 14 * 24 * HOUR


def stored(state: Tables, id: str) -> Certificate | None:
    return state.certificates.get(variable_key("", certificate_path(id)))


def in_use(state: Tables, host: str, now_ns: int) -> Certificate | None:
    """An operator's own goes first, while it is valid."""
    own = (e for e in state.own_certificates[True] if e.covers(host) and e.expires_ns > now_ns)
    return max(own, key=lambda each: each.expires_ns, default=None) or stored(state, host)


def due_ns(work: Workspace, routing: Routing, host: Host) -> int:
    """When its next order is to begin."""
    present = in_use(work, host.name, work.now_ns)
    if present and not present.issuer:
        return max(present.expires_ns - _WAITS_NS[-1], host.retry_ns, _renewal_ns(work, host))
    is_fit = present and present.issuer == routing.issuer_for(host.name)
    return max(present.renews_ns if present and is_fit else 0, host.retry_ns)


def _renewal_ns(work: Workspace, host: Host) -> int:
    ordered = stored(work, host.name)
    return ordered.renews_ns if ordered else 0


def can_order(work: Workspace, routing: Routing, host: Host) -> bool:
    """A challenge that no proxy answers would count against the issuer's limits."""
    if routing.issuer_for(host.name) == OWN_AUTHORITY:
        return True
    proxies = [each for each in work.relevant[ROUTER_JOB] if each.live]
    settled_ns = routing.modify_ns + START_NS  # After that, one that cannot start holds up nothing.
    return (all if work.now_ns < settled_ns else any)(e.is_up for e in proxies) and bool(proxies)


def put(work: Workspace, issued: Issued) -> None:
    if known := stored(work, issued.id):
        work.update(work.certificates, known, **asdict(issued))
    else:
        work.put(work.certificates, Certificate(**asdict(issued), **work.birth()))


def hear(work: Workspace, report: NoteOrder) -> None:
    host = work.hosts.get(report.host)
    if report.issued:  # Even if it is no longer awaited: the issuer has counted it.
        put(work, report.issued)
    if host is None or host.order != report.order:
        return
    if report.issued:
        # An issuer whose clock is behind must not be asked again at once.
        soonest_ns = work.now_ns + min(_WAITS_NS[0], _life_ns(report.issued) // 3)
        work.update(work.hosts, host, order=0, failures=0, error="", retry_ns=soonest_ns)
        return
    wait_ns = _WAITS_NS[min(host.failures, len(_WAITS_NS) - 1)]
    retry_ns, failures = max(work.now_ns + wait_ns, report.not_before_ns), host.failures + 1
    work.update(work.hosts, host, order=0, failures=failures, error=report.error, retry_ns=retry_ns)


def _life_ns(issued: Issued) -> int:
    return issued.expires_ns - issued.valid_from_ns


def trouble(draft: Draft, host: Host) -> str:
    name, present = quoted(host.name), in_use(draft, host.name, draft.now_ns)
    left_ns = present.expires_ns - draft.now_ns if present else 0
    if not host.error or (present and not present.issuer and left_ns > _WAITS_NS[-1]):
        if present and not present.issuer and left_ns < _WARNING_NS:
            return f"Your own certificate for {name} expires in {format_roughly(left_ns)}."
        return ""
    state = f"{name} has no certificate"
    if left_ns > 0:
        state = f"The certificate for {name} is good for {format_roughly(left_ns)}, and not renewed"
    wait_ns = host.retry_ns - draft.now_ns
    again = f"The next try is in {format_roughly(wait_ns)}" if wait_ns > 0 else "It is being tried"
    return f"{state}: {host.error}. {again}; `roost routing enable` tries at once."
