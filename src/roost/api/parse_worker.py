"""The process that reads job files and policies for a server: a line of JSON in, and one out."""

import gc
import resource
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec

from roost.formats.jobfile import JobFile, read_job_file
from roost.formats.nomad import decode_job, review_job
from roost.formats.policy import InvalidPolicy, read_policy
from roost.model.problem import InvalidJob, Problem

MEMORY_LIMIT_BYTES = 2**30


def _read(text: str, variables: str, flags: dict[str, str]) -> JobFile:
    files = [("variables.hcl", variables.encode())] if variables else []
    return read_job_file(text.encode(), "input.hcl", variables=flags, variable_files=files)


def _job(text: str, variables: str, canonicalize: bool) -> dict[str, object]:
    try:
        file = _read(text, variables, {})
    except InvalidJob as invalid:
        return {"error": str(invalid)}
    try:
        return {"read": decode_job(file.document) if canonicalize else file.document}
    except InvalidJob as invalid:
        return {"error": "\n".join(str(file.locate(each)) for each in invalid.problems)}


def _draft(text: str, variables: str, flags: dict[str, str]) -> dict[str, object]:
    try:
        file = _read(text, variables, flags)
    except InvalidJob as invalid:
        return {"read": {"Job": None, "Problems": _problems("error", invalid.problems)}}
    review = review_job(file.document)
    problems = _problems("error", map(file.locate, review.errors))
    problems += _problems("warning", map(file.locate, (*file.warnings, *review.warnings)))
    return {"read": {"Job": review.job and file.document, "Problems": problems}}


def _problems(severity: str, problems: Iterable[Problem]) -> list[dict[str, object]]:
    return [
        {"Severity": severity, "File": each.file, "Line": each.line, "Message": each.message}
        for each in problems
    ]


def _policy(text: str) -> dict[str, object]:
    try:
        return {"read": read_policy(text.encode(), "rules")}
    except InvalidPolicy as invalid:
        return {"error": str(invalid)}


_READERS: dict[str, Callable[..., dict[str, object]]] = {
    "job file": _job,
    "draft": _draft,
    "policy": _policy,
}


def main() -> None:
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    gc.freeze()
    gc.disable()  # It would walk a file's tree again and again while that grows.
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            kind, *arguments = msgspec.json.decode(line)
            answer = _READERS[kind](*arguments)
            sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
            sys.stdout.buffer.flush()
            del answer
            gc.collect()


if __name__ == "__main__":
    main()
