"""Periodic and parameterized jobs: when they launch, what they have launched, and how that goes."""

import time
from datetime import datetime
from typing import TYPE_CHECKING

from roost.cli.client import Client, route
from roost.cli.command import Outcome
from roost.cli.output import Json, ago, print_fields, print_heading, print_table, say
from roost.cli.rollout.follow import follow
from roost.model.hints import suggested
from roost.model.problem import quoted
from roost.model.record import SECOND

if TYPE_CHECKING:
    from roost.model.job import Job


def launch_sentence(job: "Job") -> str:
    """When a job that runs nothing itself will launch another."""
    from roost.model.cron import next_launch_ns, time_zone

    if job.stop:
        return "It launches nothing while it is stopped."
    if job.awaits_dispatch:
        command = suggested("job dispatch", job.namespace, job.id)
        return f"It runs when dispatched, with `{command}`."
    if job.schedule is None:
        return "It launches nothing, since its periodic block is not enabled."
    due_ns = next_launch_ns(job.schedule, time.time_ns())
    if due_ns is None:
        return "Its schedule has no time that is still to come."
    due = datetime.fromtimestamp(due_ns // SECOND, time_zone(job.schedule.time_zone))
    return f"Its next run is at {due:%Y-%m-%d %H:%M:%S %Z}."


def print_launches(parent: Json, children: list[Json]) -> None:
    from roost.formats.nomad import decode_job

    job = decode_job(parent)
    print_heading("Launches")
    if job.periodic:
        crons = "; ".join(job.periodic.crons or [job.periodic.cron])
        print_fields({"Schedule": f"{crons} ({job.periodic.time_zone or 'UTC'})"})
    if job.parameterized and job.awaits_dispatch:
        print_fields(
            {
                "Payload": job.parameterized.payload,
                "Required meta": ", ".join(job.parameterized.meta_required),
                "Optional meta": ", ".join(job.parameterized.meta_optional),
            }
        )
    say(launch_sentence(job))
    if children:
        say()
    print_table(
        [
            {"Name": child["ID"], "Status": _ending(child), "Launched": ago(child["SubmitTime"])}
            for child in sorted(children, key=lambda child: -child["CreateIndex"])
        ]
    )


def _ending(child: Json) -> str:
    """The API calls every job that has ended "dead", however that went."""
    if child["Stop"] or child["Status"] != "dead":
        return "stopped" if child["Stop"] else str(child["Status"])
    groups = child["JobSummary"]["Summary"].values()
    counts = {kind: sum(each[kind] for each in groups) for kind in ("Failed", "Lost", "Complete")}
    return ", ".join(f"{kind.lower()} ({n})" for kind, n in counts.items() if n) or "dead"


def follow_launch(
    client: Client, job_id: str, receipt: Json, *, detach: bool, as_json: bool
) -> Outcome:
    child = client.get(route("job", job_id))
    is_new = receipt.get("EvalID") or child.get("Periodic")
    news = "is launched" if is_new else "was launched before, with the same token"
    say(f"Job {quoted(job_id)} {news}.", err=as_json)
    receipt = receipt | {"JobID": job_id, "JobModifyIndex": child["JobModifyIndex"]}
    return follow(client, job_id, receipt, detach=detach, as_json=as_json)
