"""Metrics, as JSON or in Prometheus's text format. A standby gives them too."""

import asyncio
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import accumulate, chain
from types import SimpleNamespace
from typing import Any

from aiohttp import web

from roost.api.access.needs import cluster, needs, permitted
from roost.api.limits.admission import ADMISSION
from roost.api.replies import reply
from roost.api.services import SERVICES
from roost.api.slicing import encoded_list, slices
from roost.api.views import Json
from roost.api.views import metrics as views
from roost.api.views.metrics import Measure
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.server.timings import BOUNDS_S, Durations

_BOUNDS = (*(f"{each:g}" for each in BOUNDS_S), "+Inf")
# One, since each busy thread takes the interpreter from the event loop for a while.
_PRINTER = ThreadPoolExecutor(1, "metrics")

routes = web.RouteTableDef()


@routes.get("/v1/metrics")
@needs(cluster("agent", "read"))
async def read_metrics(request: web.Request) -> web.Response:
    wanted = request.query.get("format", "")
    if wanted not in ("", "prometheus"):
        raise Refused(f'the parameter format is {quoted(wanted)}; it must be "prometheus"')
    services, admission = request.app[SERVICES], request.app[ADMISSION]
    server, state = services.server, services.server.state
    counters = list(views.counters(server, admission))
    of_cluster = views.cluster_gauges(state, permitted(request, "list-jobs", "read-job"))
    measures = chain(views.server_gauges(services, admission), of_cluster)
    measured = [each async for part in slices(measures) for each in part]
    timings = views.timings(server)
    if wanted:
        series = [each for name in timings for each in _series(name, timings[name])]
        page = await asyncio.wrap_future(_PRINTER.submit(_page, counters, measured, series))
        return web.Response(body=page, headers={"Content-Type": "text/plain; version=0.0.4"})
    answer = {
        "Timestamp": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} +0000 UTC",
        "Counters": [{"Name": n, "Labels": on, "Count": v, "Sum": v} for n, v, on in counters],
        "Gauges": await encoded_list(measured, _gauge),
        "Points": [],
        "Samples": [_sample(name, durations) for name, durations in timings.items()],
    }
    return reply(request, answer, state.index)


def _gauge(gauge: Measure) -> Json:
    return {"Name": gauge.name, "Labels": gauge.labels, "Value": gauge.value}


def _buckets(durations: Durations) -> dict[str, int]:
    return dict(zip(_BOUNDS, accumulate(durations.counts), strict=True))


def _sample(name: str, durations: Durations) -> Json:
    count = sum(durations.counts)
    return {
        "Name": name,
        "Labels": {},
        "Count": count,
        "Sum": durations.sum_s,
        "Mean": durations.sum_s / max(count, 1),
        "Max": durations.max_s,
        "Buckets": _buckets(durations),
    }


def _series(name: str, durations: Durations) -> Iterator[tuple[str, Measure]]:
    """A histogram's samples, each with the end of its name."""
    for bound, count in _buckets(durations).items():
        yield "_bucket", Measure(name, count, {"le": bound})
    yield "_count", Measure(name, sum(durations.counts))
    yield "_sum", Measure(name, durations.sum_s)


def _page(
    counters: Iterable[Measure], measured: Iterable[Measure], series: Iterable[tuple[str, Measure]]
) -> bytes:
    from prometheus_client import Metric, generate_latest  # Slow to import.

    families: dict[str, Metric] = {}
    for kind, suffix, each in chain(
        (("counter", "_total", each) for each in counters),
        (("gauge", "", each) for each in measured),
        (("histogram", suffix, each) for suffix, each in series),
    ):
        name = each.name.replace(".", "_")
        if name not in families:
            families[name] = Metric(name, each.name, kind)
        families[name].add_sample(name + suffix, each.labels, each.value)
    collector: Any = SimpleNamespace(collect=families.values)
    # Nomad writes a whole number without a fraction, and scripts match on that.
    return generate_latest(collector).replace(b".0\n", b"\n")
