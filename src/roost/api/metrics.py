"""Metrics, as JSON or in Prometheus's text format."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from aiohttp import web

from roost.api.access import cluster, needs
from roost.api.replies import reply
from roost.api.services import server_of, state_of
from roost.api.views.metrics import Measure, gauges
from roost.model.commands import Refused
from roost.model.problem import quoted

routes = web.RouteTableDef()


@routes.get("/v1/metrics")
@needs(cluster("agent", "read"))
async def read_metrics(request: web.Request) -> web.Response:
    wanted = request.query.get("format", "")
    if wanted not in ("", "prometheus"):
        raise Refused(f'the parameter format is {quoted(wanted)}; it must be "prometheus"')
    state, core = state_of(request), server_of(request).leader.core
    counters = [Measure("roost.scheduler.missed_wakeups", core.missed_wakeups)]
    measured = list(gauges(state))
    if wanted:
        page = await asyncio.to_thread(_prometheus_page, counters, measured)
        return web.Response(body=page, headers={"Content-Type": "text/plain; version=0.0.4"})
    answer = {
        "Timestamp": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} +0000 UTC",
        "Counters": [{"Name": n, "Labels": on, "Count": v, "Sum": v} for n, v, on in counters],
        "Gauges": [{"Name": n, "Labels": on, "Value": v} for n, v, on in measured],
        "Points": [],
        "Samples": [],
    }
    return reply(request, answer, state.index)


def _prometheus_page(counters: Iterable[Measure], measured: Iterable[Measure]) -> bytes:
    from prometheus_client import Metric, generate_latest  # Slow to import.

    families: dict[str, Metric] = {}
    for kind, suffix, measures in (("counter", "_total", counters), ("gauge", "", measured)):
        for each in measures:
            name = each.name.replace(".", "_")
            if name not in families:
                families[name] = Metric(name, each.name, kind)
            families[name].add_sample(name + suffix, each.labels, each.value)
    collector: Any = SimpleNamespace(collect=families.values)
    # Nomad writes a whole number without a fraction, and scripts match on that.
    return generate_latest(collector).replace(b".0\n", b"\n")
