import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.jobfile import read_job_file
from roost.model.problem import InvalidJob, Problem
from tests.formats.jobfile.reading import errors_in, read

SAMPLES = Path(__file__).parent / "samples"

WRONG = """job "web" {
  priorty = 1
  group "g" {
    count = -1
    task "t" {
      drivr = "raw_exec"
      kill_timeout = "5"
      config { command = var.absent }
    }
  }
}"""


def test_all_errors_come_at_once_and_none_follows_from_another():
    places = [error.partition(": ")[0] for error in errors_in(WRONG)]
    assert places == [f"web.hcl:{line}" for line in (2, 4, 6, 7, 8)]


def test_a_syntax_error_does_not_hide_the_other_mistakes():
    errors = errors_in('job "web" {\n  name = 1 +\n  priorty = 1\n}')
    assert [error.partition(": ")[0] for error in errors] == ["web.hcl:2", "web.hcl:3"]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("", "web.hcl:1: there is no job here"),
        ('job "a" {}\njob "b" {}', "web.hcl:2: a file holds one job only"),
        ('jobs "a" {}', 'web.hcl:1: no block "jobs" in the top level of a job file; did you mean'),
        ('{\n"ID": "a",\n}', "web.hcl:3: this is not JSON"),
        ('{"Priority": NaN}', "web.hcl: this is not JSON"),
        ("[]", "web.hcl:1: expected a job as an object"),
        ('{"Job": null}', "web.hcl:1: expected a job as an object"),
    ],
)
def test_a_file_that_is_not_one_job_is_refused(text, start):
    assert any(error.startswith(start) for error in errors_in(text))


MOVED = """job "web" {
  vault { role = "a" }
  group "g" {
    network {
      port "any" {}
      port "fixed" {
        static = 80
      }
    }
    task "t" {}
  }
  task "alone" {}
}"""


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ((), 1),
        (("TaskGroups", 0, "Tasks", 0), 12),
        (("TaskGroups", 1, "Networks", 0, "ReservedPorts", 0, "Value"), 7),
        (("TaskGroups", 1, "Networks", 0, "DynamicPorts", 0, "To"), 5),
        (("TaskGroups", 1, "Tasks", 0, "Vault", "Role"), 2),
        (("TaskGroups", 1, "Tasks", 0, "Resources", "CPU"), 10),
        (("TaskGroups", 9), 12),
    ],
)
def test_a_path_leads_to_the_line_that_its_value_came_from(path, line):
    assert str(read(MOVED).locate(Problem("wrong", path))) == f"web.hcl:{line}: wrong"


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_json_job_is_read_as_it_is_and_its_paths_have_lines(wrapped):
    job = {"ID": "web", "taskGroups": [{"Name": '"]}'}, {"Name": "b", "Count": -1}]}
    text = json.dumps({"Job": job} if wrapped else job, indent=2)
    file = read(text)
    assert file.document == job
    line = file.locate(Problem("", ("TaskGroups", 1, "Count", "deeper"))).line
    assert "Count" in text.split("\n")[line - 1]


def test_a_request_option_beside_a_json_job_gets_a_warning():
    (warning,) = read('{"Job": {},\n"PreserveCounts": true}').warnings
    assert str(warning) == 'web.hcl:2: "PreserveCounts" is outside "Job", and is ignored'


def test_a_json_job_takes_no_variables():
    assert errors_in("{}", variables={"a": "1"}) == ["web.hcl: a JSON job has no variables to set"]


def test_reading_a_plain_file_loads_no_heavy_library():
    script = (
        "import sys; from roost.formats.jobfile import read_job_file;"
        "read_job_file(b'job a { name = upper(1) }', 'a'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "aiohttp", "re2", "regex", "ruamel", "cryptography"} & set(loaded)


def check_reads_or_refuses(content):
    variables = ("vars", (SAMPLES / "generated.vars.hcl").read_bytes())
    try:
        file = read_job_file(content, "a", variable_files=[variables] * (b"variable" in content))
    except InvalidJob as refusal:
        assert refusal.problems
        assert all(each.file and str(each).isprintable() for each in refusal.problems)
    else:
        assert json.dumps(file.document, allow_nan=False)


PIECES = st.sampled_from([
    *'{}[]()"\\\n=,.:?*~-0\x1b', "${", "%{", "<<EOF\n", "\nEOF\n", "/*", "...", "=>", " for ",
    " in ", " if ", "null", "1e9", "var", "local", "job a {", "dynamic ", "content {", '"Job"',
])  # fmt: skip
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@seeded
@given(st.binary() | st.lists(PIECES).map("".join).map(str.encode))
def test_any_bytes_are_read_or_refused(content):
    check_reads_or_refuses(content)


@seeded
@given(
    st.sampled_from(sorted(SAMPLES.glob("*.nomad.hcl"))), st.randoms(), st.lists(PIECES, max_size=3)
)
def test_a_damaged_file_is_read_or_refused(sample, random, pieces):
    text = sample.read_text()
    for piece in ["", *pieces]:
        at = random.randrange(len(text))
        text = text[:at] + piece + text[at + random.choice([0, 1, 5, 40]) :]
    check_reads_or_refuses(text.encode())
