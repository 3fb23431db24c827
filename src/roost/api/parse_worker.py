"""The process that reads job files for a server: a line of JSON in, a line of JSON out."""

import resource
import sys
from contextlib import suppress

import msgspec

from roost.formats.jobfile import read_job_file
from roost.formats.nomad import decode_job
from roost.model.problem import InvalidJob

MEMORY_LIMIT_BYTES = 2**30


def answer(text: str, variables: str, canonicalize: bool) -> dict[str, object]:
    files = [("variables.hcl", variables.encode())] if variables else []
    try:
        file = read_job_file(text.encode(), "input.hcl", variable_files=files, folder=None)
    except InvalidJob as invalid:
        return {"error": str(invalid)}
    try:
        return {"job": decode_job(file.document) if canonicalize else file.document}
    except InvalidJob as invalid:
        return {"error": "\n".join(str(file.locate(each)) for each in invalid.problems)}


def main() -> None:
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            sys.stdout.buffer.write(msgspec.json.encode(answer(*msgspec.json.decode(line))) + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
