"""`roost job status`, `inspect` and `history`, which change nothing."""

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command, Failure
from roost.cli.describe import (
    allocation_rows,
    deployment_rows,
    launch_sentence,
    namespace_column,
    runs_per_node,
)
from roost.cli.diff import diff_lines
from roost.cli.explanation import print_warnings, reason_lines
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import (
    Json,
    ago,
    print_fields,
    print_heading,
    print_json,
    print_list,
    print_section,
    print_table,
    print_text,
    say,
    say_wrapped,
    short,
    time_and_age,
)
from roost.model.problem import quoted

_COUNTS = ("Queued", "Starting", "Running", "Complete", "Failed", "Lost", "Unknown")


@click.command("status", cls=Command)
@click.argument("job", required=False, shell_complete=complete_job)
@flags.as_json
@flags.namespace
def status(job: str | None, as_json: bool) -> None:
    """List the jobs, or show JOB with its groups, what waits, its deployment and allocations.

    \b
    Examples:
      roost job status
      roost job status web
      roost job status --json web | jq -r '.Allocations[].ID'
    """
    client = Client()
    if job is None:
        _list_jobs(client, as_json)
        return
    job_id = find_job(client, job)
    parts = ("Summary", "Deployment", "Allocations", "Evaluations", "Why", "Status")
    status = {"Job": client.get(route("job", job_id))}
    status |= {part: client.get(route("job", job_id, part.lower())) for part in parts}
    if _is_parent(status["Job"]):
        listed = client.get(route("jobs"), prefix=f"{job_id}/")
        status["Children"] = [each for each in listed if each["ParentID"] == job_id]
    (print_json if as_json else _print_job)(status)


def _list_jobs(client: Client, as_json: bool) -> None:
    def row(job: Json) -> Json:
        return namespace_column(client.namespace, job) | {
            "Name": job["ID"],
            "Type": _type(job),
            "Status": _status(job),
            "Running": _total(job, "Running"),
            "Queued": _total(job, "Queued"),
            "Submitted": ago(job["SubmitTime"]),
        }

    jobs = client.get(route("jobs"))
    print_list(jobs, as_json, row, "There are no jobs. Start one with `roost job run FILE`.")
    if not as_json and any(_total(job, "Queued") for job in jobs):
        say()
        say("`roost why` says what the queued work waits for.")


def _total(job: Json, count: str) -> int:
    return sum(group[count] for group in job["JobSummary"]["Summary"].values())


def _awaits_dispatch(job: Json) -> bool:
    return bool(job.get("ParameterizedJob")) and not job.get("Dispatched")


def _is_parent(job: Json) -> bool:
    return bool(job.get("Periodic")) or _awaits_dispatch(job)


def _type(job: Json) -> str:
    periodic, parameterized = bool(job.get("Periodic")), _awaits_dispatch(job)
    return str(job["Type"]) + "/periodic" * periodic + "/parameterized" * parameterized


def _status(job: Json) -> str:
    return "stopped" if job["Stop"] else str(job["Status"])


def _print_job(status: Json) -> None:
    job, verdict = status["Job"], status["Status"]
    print_fields(
        {
            "Name": job["ID"],
            "Namespace": "" if job["Namespace"] == "default" else job["Namespace"],
            "Type": _type(job),
            "Launched by": job.get("ParentID"),
            "Status": _status(job),
            "State": f"{verdict['State']} ({verdict['Message'].removesuffix('.')})",
            "Version": job["Version"],
            "Priority": job["Priority"],
            "Datacenters": ", ".join(job["Datacenters"]),
            "Submitted": time_and_age(job["SubmitTime"]),
        }
    )
    if "Children" in status:
        _print_launches(job, status["Children"])
    else:
        _print_work(job, status)


def _print_work(job: Json, status: Json) -> None:
    print_heading("Groups")
    each = " per node" if runs_per_node(job) else ""
    summaries = status["Summary"]["Summary"]
    print_table(
        [
            {"Name": group["Name"], "Count": f"{group['Count']}{each}"}
            | {count: summaries.get(group["Name"], {}).get(count, 0) for count in _COUNTS}
            for group in job["TaskGroups"]
        ]
    )
    print_warnings(status["Why"])
    if status["Why"]["Reasons"]:
        print_heading("Notes" if status["Why"]["Settled"] else "Waiting")
        for line in reason_lines(status["Why"]):
            say_wrapped(line)
    if status["Deployment"]:
        _print_deployment(status["Deployment"], status["Status"])
    print_section("Allocations", allocation_rows(status["Allocations"]))


def _print_deployment(deployment: Json, verdict: Json) -> None:
    print_heading(f"Deployment {short(deployment['ID'])}, of version {deployment['JobVersion']}")
    status = f"{deployment['Status']} ({deployment['StatusDescription']})"
    if verdict["RolledBackFrom"] is not None and deployment["Status"] == "successful":
        status = f"rolled back (it has undone version {verdict['RolledBackFrom']})"
    print_fields({"Status": status})
    print_table(deployment_rows(deployment))


def _print_launches(parent: Json, children: list[Json]) -> None:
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
    if _status(child) != "dead":
        return _status(child)
    groups = child["JobSummary"]["Summary"].values()
    counts = {kind: sum(each[kind] for each in groups) for kind in ("Failed", "Lost", "Complete")}
    return ", ".join(f"{kind.lower()} ({n})" for kind, n in counts.items() if n) or "dead"


@click.command("inspect", cls=Command)
@click.argument("job", shell_complete=complete_job)
@flags.number("--version", help="This version. Default: the current.")
@click.option("--hcl", is_flag=True, help="Print the file that was submitted.")
@flags.namespace
def inspect(job: str, version: int | None, hcl: bool) -> None:
    """Print JOB in the API's JSON, with its defaults. `job run` takes that as it is.

    \b
    Examples:
      roost job inspect web
      roost job inspect --hcl --version 3 web > web.nomad.hcl
    """
    client = Client()
    job_id = find_job(client, job)
    versions = client.get(route("job", job_id, "versions"))["Versions"]
    found = next((each for each in versions if version in (None, each["Version"])), None)
    if found is None:
        kept = ", ".join(str(each["Version"]) for each in reversed(versions))
        raise Failure(f"job {quoted(job_id)} has no version {version}; its versions are {kept}")
    if not hcl:
        print_json({"Job": found})
        return
    try:
        submission = client.get(route("job", job_id, "submission"), version=found["Version"])
    except NotFound:
        raise Failure(f"no file is kept for version {found['Version']} of the job") from None
    print_text(submission["Source"])


@click.command("history", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--diff/--no-diff", default=True, help="Whether to show what each version changed.")
@flags.as_json
@flags.namespace
def history(job: str, diff: bool, as_json: bool) -> None:
    """List the versions of JOB that are kept, newest first, and what each one changed.

    A version is stable once it has deployed. `auto_revert` goes back to the newest stable one.

    \b
    Examples:
      roost job history web
      roost job history --no-diff web
    """
    client = Client()
    path = route("job", find_job(client, job), "versions")
    history = client.get(path, diffs=diff)
    (print_json if as_json else _print_history)(history)


def _print_history(history: Json) -> None:
    versions = history["Versions"]
    print_table(
        [
            {
                "Version": each["Version"],
                "Stable": "yes" if each["Stable"] else "no",
                "Stopped": "yes" if each["Stop"] else "no",
                "Submitted": time_and_age(each["SubmitTime"]),
            }
            for each in versions
        ]
    )
    for newer, older, diff in zip(versions, versions[1:], history["Diffs"] or (), strict=False):
        print_heading(f"From version {older['Version']} to {newer['Version']}")
        for line in diff_lines(diff):
            say(line.text, line.colour)
