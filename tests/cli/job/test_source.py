"""Job files are read and reviewed without a server."""

import json

import pytest

from tests.conformance.jobs import block, job

VARIABLES = """
variable "a" { default = "default" }
variable "b" { default = "default" }
variable "c" { default = "default" }
job "v" {
  meta { seen = "${var.a} ${var.b} ${var.c}" }
}
"""


def line_of(text, word):
    return text[: text.index(word)].count("\n") + 1


def test_variables_come_from_flags_files_and_the_environment(terminal, tmp_path):
    (tmp_path / "values.hcl").write_text('a = "file"\nb = "file"\n')
    flags = ["--output", "--var-file", "values.hcl", "--var", "a=x=y"]
    printed = terminal.with_env(NOMAD_VAR_c="environment").run(VARIABLES, *flags)
    assert json.loads(printed.out)["Job"]["Meta"] == {"seen": "x=y file environment"}


def test_what_output_prints_is_a_job_file_too(terminal):
    document = terminal.run(job("twice"), "--output").out
    assert 'Job "twice" is valid' in terminal("job", "validate", "-", stdin=document).out


@pytest.mark.parametrize(("command", "status"), [("run", 1), ("validate", 1), ("plan", 255)])
def test_every_error_has_its_file_and_line(terminal, tmp_path, command, status):
    hcl = job("bad", count=-1, priority=500)
    (tmp_path / "bad.hcl").write_text(hcl)
    errors = terminal("job", command, "bad.hcl", exits=status).err.splitlines()
    assert {error.partition(": ")[0] for error in errors} == {
        f"bad.hcl:{line_of(hcl, word)}" for word in ("priority", "count")
    }


def test_a_warning_has_its_line_and_is_given_once(roost):
    hcl = job("warned", block("network", mbits=10), count=0)
    [warning] = roost.run(hcl).err.splitlines()
    assert warning.startswith(f"Warning: <stdin>:{line_of(hcl, 'mbits')}: ")


def test_validate_lists_problems_as_json(terminal):
    hcl = job("bad", count=-1)
    result = terminal.json("job", "validate", "-", stdin=hcl, exits=1)
    assert not result["Valid"]
    assert [error["Line"] for error in result["Errors"]] == [line_of(hcl, "count")]


@pytest.mark.parametrize(
    ("args", "sentence"),
    [
        (["absent.hcl"], "cannot read absent.hcl: No such file or directory"),
        (["tmp"], "cannot read tmp: Is a directory"),
        (["--var-file", "absent.hcl", "-"], "cannot read absent.hcl: No such file or directory"),
        (["/dev/zero"], "/dev/zero is over the limit for a file's size"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_sentence(terminal, args, sentence):
    assert terminal("job", "validate", *args, exits=1).err == f"Error: {sentence}\n"
