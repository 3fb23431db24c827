"""The process that reads job files and policies for a server: a line of JSON in, and one out."""

import resource
import sys
from contextlib import suppress

import msgspec

from roost.formats.jobfile import read_job_file
from roost.formats.nomad import decode_job
from roost.formats.policy import InvalidPolicy, read_policy
from roost.model.problem import InvalidJob

MEMORY_LIMIT_BYTES = 2**30


def _job(text: str, variables: str, canonicalize: bool) -> dict[str, object]:
    files = [("variables.hcl", variables.encode())] if variables else []
    try:
        file = read_job_file(text.encode(), "input.hcl", variable_files=files, folder=None)
    except InvalidJob as invalid:
        return {"error": str(invalid)}
    try:
        return {"read": decode_job(file.document) if canonicalize else file.document}
    except InvalidJob as invalid:
        return {"error": "\n".join(str(file.locate(each)) for each in invalid.problems)}


def _policy(text: str) -> dict[str, object]:
    try:
        return {"read": read_policy(text.encode(), "rules")}
    except InvalidPolicy as invalid:
        return {"error": str(invalid)}


def main() -> None:
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            kind, *arguments = msgspec.json.decode(line)
            answer = _policy(*arguments) if kind == "policy" else _job(*arguments)
            sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
