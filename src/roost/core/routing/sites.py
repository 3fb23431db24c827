"""The sites of the cluster's jobs, and how each route stands."""

from collections.abc import Iterator

from roost.core.routing import certificates
from roost.model.commands import Refused
from roost.model.job import Job
from roost.model.problem import quoted
from roost.model.registration import JobVersion, job_key
from roost.model.routing.publication import Judged, judge
from roost.model.routing.records import ROUTER_JOB
from roost.model.routing.site import Site
from roost.model.routing.tags import concerns_proxy, site_of
from roost.model.stack_records import stack_key_of
from roost.state.draft import Draft
from roost.state.tables import Tables


def sites(state: Tables) -> list[Site]:
    """By their jobs' names. A stopped job keeps its own, but not one that its stack has pruned."""
    current = (v for v in state.routed_versions[True] if v is state.current_version(v.job))
    kept = (each for each in current if not (each.spec.parent_id or _is_pruned(state, each.spec)))
    return [site_of(each.spec) for each in sorted(kept, key=lambda each: each.job)]


def _is_pruned(state: Tables, job: Job) -> bool:
    stack = state.stacks.get(stack_key_of(job))
    return stack is not None and job.id in stack.pruned_jobs


def holders(state: Tables, among: list[Site]) -> dict[str, str]:
    """The namespace of each host name. A new name goes to the oldest job that asks for it."""
    oldest = sorted(among, key=lambda each: state.jobs[each.job].create_index)
    asking: dict[str, list[str]] = {}
    for each in judge(oldest, {}):
        for host in () if each.fault else each.route.hosts:
            asking.setdefault(host, []).append(each.site.namespace)
    return {
        name: held.namespace if (held := state.hosts.get(name)) and held.namespace in by else by[0]
        for name, by in asking.items()
    }


def judged(state: Tables) -> list[Judged]:
    return judge(found := sites(state), holders(state, found))


def check_claims(state: Tables, spec: Job, leaving: tuple[Job, ...] = ()) -> None:
    """Refuses a job whose route is another's. The `leaving` jobs give theirs up."""
    if not (state.routing and concerns_proxy(spec)):
        return
    gone = {job_key(each.namespace, each.id) for each in (spec, *leaving)}
    others, own = [each for each in sites(state) if each.job not in gone], site_of(spec)
    held = holders(state, others) | {each.name: each.namespace for each in state.hosts}
    for each in judge([*others, own], held):
        if each.site is own and each.conflict:
            raise Refused(f"the route {quoted(each.route.name)} is taken: {each.conflict}")


def troubles(draft: Draft, version: JobVersion) -> Iterator[str]:
    """For `roost why`."""
    if not draft.routed_version[version.create_index] or version.spec.stop:
        return
    site = site_of(version.spec)
    if draft.routing is None:
        if any(not each.is_label for each in site.routes):
            yield "roost.route publishes nothing, since routing is off. See `roost routing enable`."
        return
    yield from site.troubles
    own = [each for each in judged(draft) if each.site.job == version.job]
    for each in (each for each in own if each.objection):
        yield f"The route {quoted(each.route.name)} is not published: {each.objection}."
    published = [each.route for each in own if not each.objection]
    if published and not any(each.is_up for each in draft.relevant[ROUTER_JOB]):
        yield "No proxy is running yet. `roost routing status` says why."
    for name in sorted({host for each in published if each.is_secure for host in each.hosts}):
        if (host := draft.hosts.get(name)) and (text := certificates.trouble(draft, host)):
            yield text
