"""Reads a job file from its text."""

import pytest

from roost.formats.jobfile import read_job_file
from roost.model.problem import InvalidJob

TASK = 'task "t" {\n driver = "raw_exec"\n config { command = "true" }\n}'


def read(text, **inputs):
    return read_job_file(text.encode(), "web.hcl", **inputs)


def errors_in(text, **inputs):
    with pytest.raises(InvalidJob) as refusal:
        read(text, **inputs)
    return [str(problem) for problem in refusal.value.problems]


def job_with(body, before=""):
    """A valid job. `before` and then `body` start on its first line and its second."""
    return f'{before}\njob "web" {{ {body}\n{TASK}\n}}'
