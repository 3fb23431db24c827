"""The scheduler's settings, as the API has them and as people read them."""

from roost.cli.client import route
from roost.cli.output import Json, print_fields

PATH = route("operator", "scheduler", "configuration")

PREEMPTION_SWITCHES = {
    "service": "ServiceSchedulerEnabled",
    "batch": "BatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
}


def print_settings(settings: Json) -> None:
    switches = settings["PreemptionConfig"]
    types = [name for name, switch in PREEMPTION_SWITCHES.items() if switches[switch]]
    print_fields(
        {"Algorithm": settings["SchedulerAlgorithm"], "Preemption": ",".join(types) or "none"}
    )
