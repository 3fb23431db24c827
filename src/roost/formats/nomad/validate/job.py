"""Rules for a job's own settings."""

from collections.abc import Callable

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.text import check_meta, check_name
from roost.model.job import Job, Parameterized, Periodic, Ui
from roost.model.limits import MAX_JOB_COUNT
from roost.model.problem import quoted

_LONGEST_DESCRIPTION = 1000
_LONGEST_SCHEDULE = 1000
_MOST_CRONS = 100


def check_job(job: Job, site: Site) -> None:
    check_name(site, "id")
    if " " in job.id:
        site.wrong("id", "it cannot hold a space")
    if job.name != job.id:
        check_name(site, "name")
    site.matches(
        "namespace", r"[a-zA-Z0-9-]{1,128}", 'it must be up to 128 letters, digits and "-"'
    )
    site.one_of("type", "service", "batch", "system", "sysbatch")
    site.between("priority", 1, 100)
    for index, datacenter in enumerate(job.datacenters):
        if not datacenter:
            site.error("datacenters", "is empty", index)
    check_meta(site, job.meta)
    if not job.groups:
        site.refuse("has no group")
    site.unique("groups", "name")
    _check_total_count(job, site)
    for field in ("periodic", "parameterized"):
        if getattr(job, field) and job.type not in ("batch", "sysbatch"):
            site.error(field, f"is for batch and sysbatch jobs, and the type is {quoted(job.type)}")


def _check_total_count(job: Job, site: Site) -> None:
    total = 0
    for index, group in enumerate(job.groups):
        total += max(group.count, 0)
        if total > MAX_JOB_COUNT:
            complaint = f"takes the job to {total:,} allocations, over the limit of"
            site.error("groups", f"{complaint} {MAX_JOB_COUNT:,}", index, "Count")
            return


def check_periodic(periodic: Periodic, site: Site) -> None:
    from roost.model.cron import parse_cron, time_zone  # Most jobs never need the time zones.

    if not periodic.enabled:
        return
    site.one_of("spec_type", "cron")
    if bool(periodic.cron) == bool(periodic.crons):
        site.refuse("needs either cron or crons, and not both")
    if periodic.cron:
        check_parses(site, parse_cron, periodic.cron, "cron")
    if len(periodic.crons) > _MOST_CRONS:
        site.error("crons", f"is over the limit of {_MOST_CRONS} expressions")
    for index, expression in enumerate(periodic.crons[:_MOST_CRONS]):
        check_parses(site, parse_cron, expression, "crons", index)
    check_parses(site, time_zone, periodic.time_zone, "time_zone")


def check_parses(
    site: Site, parse: Callable[[str], object], text: str, field: str, *steps: int
) -> None:
    if len(text) > _LONGEST_SCHEDULE:
        site.error(field, f"is over the limit of {_LONGEST_SCHEDULE:,} characters", *steps)
        return
    try:
        parse(text)
    except ValueError as error:
        site.error(field, str(error), *steps)


def check_parameterized(parameterized: Parameterized, site: Site) -> None:
    site.one_of("payload", "", "optional", "required", "forbidden")
    required = set(parameterized.meta_required)
    for index, key in enumerate(parameterized.meta_optional):
        if key in required:
            site.error("meta_optional", f"is {quoted(key)}, which is in meta_required too", index)


def check_ui(ui: Ui, site: Site) -> None:
    if len(ui.description) > _LONGEST_DESCRIPTION:
        site.error("description", f"is over the limit of {_LONGEST_DESCRIPTION:,} characters")
