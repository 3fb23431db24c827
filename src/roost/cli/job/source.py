"""The job file that a command was given, with its variables.

It is read and reviewed here, before a server sees it, so that each problem has its file and line.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.cli.cluster import chosen_namespace, namespace_flag
from roost.cli.command import Failure
from roost.cli.output import Json, printable, warn
from roost.model.problem import InvalidJob, Problem, quoted

if TYPE_CHECKING:
    from roost.formats.jobfile import JobFile
    from roost.model.job import Job

STDIN = "-"
FILE = click.Path(allow_dash=True, readable=False)
# Well above the readers' own limits. It only keeps an endless file from filling memory.
_MAX_BYTES = 64 * 2**20
_WARNINGS_HEADING = re.compile(r"\d+ warnings?:")


variable_flags = flags.together(
    flags.pairs("--var", "variables", help="Set one of the file's variables. May be repeated."),
    click.option(
        "--var-file",
        "variable_files",
        type=click.Path(readable=False),
        multiple=True,
        metavar="FILE",
        help="Set variables from a file. May be repeated.",
    ),
)
"""Gives a command the arguments `variables` and `variable_files`."""


class BadJob(Failure):
    """Shows one `file:line: cause` a line, as editors expect."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(printable(str(problem)) for problem in self.problems))

    def show(self, file: Any = None) -> None:
        click.echo(self.message, file=file, err=True)


@dataclass(frozen=True)
class JobSource:
    file: "JobFile"
    variables: dict[str, str]
    variable_files: Sequence[tuple[str, bytes]]

    def review(self) -> "ReviewedJob":
        """Raises BadJob if the job has errors."""
        from roost.formats.nomad import review_job

        document = self._in_its_namespace()
        review = review_job(document)
        warnings = [*self.file.warnings, *map(self.file.locate, review.warnings)]
        if review.job is None or review.errors:
            raise BadJob(map(self.file.locate, review.errors))
        return ReviewedJob(review.job, document, self, warnings)

    def _in_its_namespace(self) -> Json:
        """The file's own namespace outranks the environment's, and must agree with a flag."""
        document = self.file.document
        written = next((v for k, v in document.items() if k.lower() == "namespace" and v), None)
        if written is None:
            return document | {"Namespace": chosen_namespace()}
        if (flag := namespace_flag()) and flag != written:
            complaint = f"the job's namespace is {quoted(str(written))}, and --namespace says"
            raise BadJob([self.file.locate(Problem(f"{complaint} {quoted(flag)}", ("Namespace",)))])
        return document


@dataclass(frozen=True)
class ReviewedJob:
    spec: "Job"
    document: Json
    source: JobSource
    warnings: list[Problem]

    def print_warnings(self, from_server: str | None = None) -> None:
        """The job's own warnings, which have lines, and whatever the server adds to them."""
        for warning in self.warnings:
            warn(str(warning))
        for line in server_warnings(from_server, self.warnings):
            warn(line)

    def registration(self) -> Json:
        """The body of the request that registers the job."""
        from roost.formats.hcl.source import decode

        file = self.source.file
        texts = (decode(content) for _, content in self.source.variable_files)
        submission = {
            "Source": file.text,
            "Format": "json" if file.text.lstrip().startswith("{") else "hcl2",
            "VariableFlags": self.source.variables,
            "Variables": "\n".join(texts),
        }
        return {"Job": self.document, "Submission": submission}


def server_warnings(text: str | None, known: Sequence[Problem]) -> list[str]:
    """The lines of a reply's `Warnings` that say something new."""
    return [
        line.strip().removeprefix("* ")
        for line in (text or "").splitlines()
        if line.strip()
        and not any(each.message.rpartition("in its job, ")[2] in line for each in known)
        and not _WARNINGS_HEADING.fullmatch(line)
    ]


def read_job(
    file: str, variables: Iterable[tuple[str, str]], variable_files: Iterable[str]
) -> JobSource:
    from roost.formats.jobfile import read_job_file

    values = dict(variables)
    contents = [(name, read_file(name)) for name in variable_files]
    try:
        job_file = read_job_file(
            read_file(file),
            "<stdin>" if file == STDIN else file,
            variables=values,
            variable_files=contents,
            environment=os.environ,
            folder=Path.cwd(),  # As in Nomad, not the job file's folder.
        )
    except InvalidJob as error:
        raise BadJob(error.problems) from None
    return JobSource(job_file, values, contents)


def read_file(name: str) -> bytes:
    if name == STDIN and sys.stdin is None:
        raise Failure("cannot read standard input: it is closed")
    try:
        with click.open_file(name, "rb") as file:
            content: bytes = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise Failure(f"cannot read {printable(name)}: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise Failure(f"{printable(name)} is over the limit for a file's size")
    return content
