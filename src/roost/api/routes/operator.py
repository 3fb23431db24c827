"""The scheduler's settings and its housekeeping."""

from aiohttp import web
from msgspec import field

from roost.api.access.needs import MANAGEMENT, cluster, needs
from roost.api.replies import reply, reply_empty, watch
from roost.api.requests import Body, number, read_body
from roost.api.services import execute, state_of
from roost.api.views.cluster import PREEMPTION_KEYS, scheduler_view
from roost.model.cluster import Algorithm, SchedulerSettings
from roost.model.commands import CollectGarbage, ConfigureScheduler, Conflict, Refused
from roost.model.problem import did_you_mean, quoted
from roost.server.watches import Topic

routes = web.RouteTableDef()


class _Scheduler(Body):
    scheduler_algorithm: str = ""
    preemption_config: dict[str, bool] = field(default_factory=dict)
    memory_oversubscription_enabled: bool = False  # Either way, `memory_max` is honoured.
    reject_job_registration: bool = False
    pause_eval_broker: bool = False
    scheduler_config: "_Scheduler | None" = None  # As a read of this route wraps them.


@routes.get("/v1/operator/scheduler/configuration")
@needs(cluster("operator", "read"))
async def read_settings(request: web.Request) -> web.Response:
    index = await watch(request, Topic("clusters"))
    view = scheduler_view(state_of(request).cluster)
    return reply(request, {"SchedulerConfig": view, "Index": index}, index)


@routes.put("/v1/operator/scheduler/configuration")
@needs(cluster("operator", "write"))
async def write_settings(request: web.Request) -> web.Response:
    body = await read_body(request, _Scheduler)
    settings = _settings(body.scheduler_config or body)
    try:
        receipt = await execute(request, ConfigureScheduler(settings, number(request, "cas")))
    except Conflict:  # Nomad's clients expect a lost check-and-set in the body.
        updated, index = False, state_of(request).index
    else:
        updated, index = True, receipt.index
    return reply(request, {"Updated": updated, "Index": index}, index)


@routes.put("/v1/system/gc")
@needs(MANAGEMENT)
async def collect_garbage(request: web.Request) -> web.Response:
    return await reply_empty(request, CollectGarbage())


@routes.put("/v1/system/reconcile/summaries")
@needs(MANAGEMENT)
async def reconcile_summaries(request: web.Request) -> web.Response:
    """A summary is counted from allocations whenever it is read, so none can be out of step."""
    return reply(request, None, state_of(request).index)


def algorithm_of(name: str | None) -> Algorithm | None:
    match name:
        case None | "":
            return None
        case "binpack" | "spread":
            return name
    raise Refused(f'SchedulerAlgorithm is {quoted(name)}; it must be "binpack" or "spread"')


def _settings(body: _Scheduler) -> SchedulerSettings:
    """As in Nomad, the body replaces all the settings: what it leaves out is switched off."""
    if body.reject_job_registration:
        raise Refused("RejectJobRegistration is not supported yet")
    if body.pause_eval_broker:
        raise Refused("PauseEvalBroker is not supported: Roost has no evaluation broker")
    for key in body.preemption_config:
        if key not in PREEMPTION_KEYS:
            hint = did_you_mean(key, PREEMPTION_KEYS)
            raise Refused(f"PreemptionConfig has no setting {quoted(key)}{hint}")
    preempting = (kind for key, kind in PREEMPTION_KEYS.items() if body.preemption_config.get(key))
    return SchedulerSettings(algorithm_of(body.scheduler_algorithm) or "binpack", tuple(preempting))
