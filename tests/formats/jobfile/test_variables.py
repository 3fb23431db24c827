import json

import pytest

from tests.formats.jobfile.reading import errors_in, job_with, read


def using(declaration):
    return job_with("name = jsonencode(var.a)", f'variable "a" {{ {declaration} }}')


def value_of(declaration, **inputs):
    return json.loads(read(using(declaration), **inputs).document["Name"])


def test_each_source_overrides_the_weaker_ones():
    steps = [
        ("default", {}),
        ("nomad", {"environment": {"NOMAD_VAR_a": "nomad"}}),
        ("roost", {"environment": {"ROOST_VAR_a": "roost", "NOMAD_VAR_a": "nomad"}}),
        ("first", {"variable_files": [("1.hcl", b'a = "first"')]}),
        ("last", {"variable_files": [("1.hcl", b'a = "first"'), ("2.json", b'{"a": "last"}')]}),
        ("flag", {"variables": {"a": "flag"}}),
    ]
    inputs = {}
    for expected, added in steps:
        inputs |= added
        assert value_of('default = "default"', **inputs) == expected


@pytest.mark.parametrize(
    ("declaration", "text", "expected"),
    [
        ("", "1", "1"),
        ("type = string", '"${a}" [', '"${a}" ['),
        ("default = 1", "2", 2),
        ("type = bool", "true", True),
        ("type = list(string)", '[1, "a"]', ["1", "a"]),
        ("type = map(any)", '{ b = 1, c = "d" }', {"b": "1", "c": "d"}),
        ("default = null", "[1]", [1]),
    ],
)
def test_an_argument_is_read_by_the_variables_type(declaration, text, expected):
    assert value_of(declaration, variables={"a": text}) == expected


def test_text_in_a_json_variable_file_stays_text():
    files = [("values", '{"a": {"b": "${c}"}}'.encode("utf-16"))]
    assert value_of("", variable_files=files) == {"b": "${c}"}


def test_an_unset_variable_is_one_error_however_often_it_is_used():
    (error,) = errors_in(job_with("name = var.a\nregion = try(var.a, 1)", 'variable "a" {}'))
    assert error.startswith('web.hcl:1: the variable "a" has no value')


def test_an_undeclared_variable_is_an_error_except_in_the_environment():
    assert errors_in(
        job_with("", "variables { image = 1 }"),
        variables={"imag": "1"},
        variable_files=[("a.hcl", b"\nother = 1"), ("b.json", b'{\n\n"third": 1}')],
        environment={"NOMAD_VAR_fourth": "1"},
    ) == [
        '--var: the job file declares no variable "imag"; did you mean "image"?',
        'a.hcl:2: the job file declares no variable "other"',
        'b.json:3: the job file declares no variable "third"',
    ]


@pytest.mark.parametrize(
    ("declaration", "inputs", "start"),
    [
        ("default = 1", {"variables": {"a": "x"}}, '--var: variable "a": expected a number'),
        ("default = 1", {"environment": {"NOMAD_VAR_a": "x"}}, "NOMAD_VAR_a: variable"),
        ("type = list(number)", {"variables": {"a": "[1"}}, '--var: variable "a": expected ","'),
        (
            "type = list(object({ b = number }))",
            {"variable_files": [("v", b"\na = [{ b = true }]")]},
            'v:2: variable "a": item 0: "b": expected a number, not a bool',
        ),
        ("default = 1", {"variable_files": [("v", b'{\n"a": }')]}, "v:2: this is not JSON"),
        ("default = 1", {"variable_files": [("v", b"a {}")]}, "v:1: a variable file holds"),
        ("type = strng", {}, 'web.hcl:1: variable "a": no type "strng"; did you mean "string"?'),
        ('type = "string"', {}, 'web.hcl:1: variable "a": expected a type without quotes'),
        ('default = upper("b")', {}, 'web.hcl:1: variable "a": a variable\'s value cannot call'),
        ('default = "${B}"', {}, 'web.hcl:1: variable "a": a variable\'s value cannot refer'),
    ],
)
def test_a_bad_value_is_reported_where_it_was_given(declaration, inputs, start):
    (error,) = errors_in(using(declaration), **inputs)
    assert error.startswith(start)


def test_validation_judges_the_final_value_in_the_authors_words():
    rule = 'default = 0\nvalidation {\ncondition = var.a > 1\nerror_message = "Too small."\n}\n'
    assert errors_in(using(rule)) == ['web.hcl:2: variable "a": Too small.']
    assert value_of(rule, variables={"a": "2"}) == 2
