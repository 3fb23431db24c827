"""From a job's JSON to a canonical job: read it, apply defaults, validate it, check its support."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from roost.formats.nomad.defaults import where_written, with_defaults
from roost.formats.nomad.findings import Finding, Findings, GaveUp, Json, explain
from roost.formats.nomad.reader import Reader
from roost.formats.nomad.site import Site
from roost.formats.nomad.support import check_support
from roost.formats.nomad.validate import check_size, validate, validate_lone_constraints
from roost.model.job import Constraint, Job
from roost.model.problem import InvalidJob, Problem
from roost.model.record import Record


class Review(Record, frozen=True):
    job: Job | None
    """None exactly when there are errors."""
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]


def decode_job(document: object) -> Job:
    """The canonical job, valid or not. Raises InvalidJob if a value has the wrong type."""
    findings = Findings()
    reader = Reader(findings)
    with suppress(GaveUp):
        reader.read(document)
    if findings.errors:
        raise InvalidJob(explain(finding, reader.job) for finding in findings.errors)
    return _canonical(reader.job)


def decode_constraints(documents: list[Json]) -> tuple[Constraint, ...]:
    """Constraints that choose one node, outside any job. Raises InvalidJob unless all are valid."""
    findings = Findings()
    reader = Reader(findings)
    job = Job()
    with suppress(GaveUp):
        reader.read({"Constraints": documents})
        job = _canonical(reader.job)
        if not findings.errors:
            validate_lone_constraints(Site(job, findings))
    if findings.errors:
        raise InvalidJob(explain(finding, reader.job) for finding in findings.errors)
    return job.constraints


def review_job(document: object) -> Review:
    """The canonical job if Roost can run it, and everything that its author should hear."""
    findings = Findings()
    reader = Reader(findings)
    job = None
    with suppress(GaveUp):
        reader.read(document)
        job = _canonical(reader.job)
        _check(job, findings)
    return Review(
        job=None if findings.errors else job,
        errors=_explained(findings.errors, reader.job),
        warnings=_explained(findings.warnings, reader.job),
    )


def _canonical(written: Json) -> Job:
    return msgspec.convert(with_defaults(written), Job)


def _check(job: Job, findings: Findings) -> None:
    unreadable = [finding.path for finding in findings.errors]
    try:
        sites = validate(Site(job, findings))
        for site in sites:
            check_support(site)
        if not findings.errors:
            check_size(sites[0])
    finally:
        # What could not be read is left out of the job, and is not "missing" as well.
        findings.errors[len(unreadable) :] = [
            finding
            for finding in findings.errors[len(unreadable) :]
            if not any(finding.path[: len(path)] == path for path in unreadable if path)
        ]


def _explained(findings: Iterable[Finding], written: Json) -> tuple[Problem, ...]:
    """A mistake in a block that every group inherits is reported once, where it was made."""
    distinct = dict.fromkeys(
        Finding(where_written(path, written), complaint) for path, complaint in findings
    )
    return tuple(explain(finding, written) for finding in distinct)
