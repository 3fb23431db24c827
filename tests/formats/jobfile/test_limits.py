"""Each of these would take minutes, gigabytes or the whole stack if its limit did not hold."""

import pytest

from tests.formats.jobfile.reading import TASK, errors_in, job_with, read

LONG = 'format("%4000000s", "")'


def computing(expression, before=""):
    return job_with(f"name = {expression}", before)


def chained(first, step, length):
    lines = (f"n{n + 1} = {step.replace('@', f'local.n{n}')}" for n in range(length))
    return computing("1", f"locals {{\nn0 = {first}\n" + "\n".join(lines) + "\n}")


def repeated(expression, value="0"):
    loop = f"[for a in range(999) : length([for b in range(999) : 1 if can({expression})])]"
    return computing(loop, f"locals {{ v = {value} }}")


def nested_dynamic(depth):
    opening = 'dynamic "a" {\nfor_each = range(100)\ncontent {\n'
    return job_with(f'task "b" {{\nconfig {{\n{opening * depth}{"}}" * depth}}}}}')


TOO_MUCH = {
    "file": lambda: "#" * 5_000_000,
    "tokens": lambda: computing("[" + "1," * 1_000_000 + "]"),
    "escapes": lambda: computing('"' + "\\n" * 1_000_000 + '"'),
    "errors": lambda: job_with("?\n" * 100_000),
    "unknown settings": lambda: job_with("".join(f"a{n} = 1\n" for n in range(1000))),
    "brackets": lambda: computing("[" * 50_000 + "]" * 50_000),
    "objects": lambda: computing("{a=" * 50_000),
    "calls": lambda: computing("a(" * 50_000),
    "signs": lambda: computing("-" * 50_000 + "1"),
    "conditionals": lambda: computing("true ? 1 : " * 50_000 + "1"),
    "splats": lambda: computing("a" + "[*]" * 50_000),
    "strings in strings": lambda: computing('"${' * 50_000),
    "directives": lambda: computing('"' + "%{if true}" * 5000 + '"'),
    "blocks": lambda: "a {\n" * 50_000,
    "labels": lambda: job_with('task "b" {\nconfig {\n' + "a " * 50_000 + "{}\n}\n}"),
    "json": lambda: "[" * 100_000,
    "json nesting": lambda: '{"a":' * 500 + "1" + "}" * 500,
    "name": lambda: job_with("a" * 100_000 + " = 1"),
    "json number": lambda: '{"Priority": ' + "9" * 100_000 + "}",
    "loops": lambda: computing(
        "length([for a in range(1000): [for b in range(1000): [for c in range(1000): c]]])"
    ),
    "dynamic blocks": lambda: nested_dynamic(6),
    "doubled string": lambda: chained('"a"', '"${@}${@}"', 60),
    "doubled tuple": lambda: chained("1", "[@, @]", 60),
    "deepened tuple": lambda: chained("1", "[@]", 5000),
    "squared number": lambda: chained("3", "@ * @", 60),
    "exponent": lambda: computing("1e999999999"),
    "exponent in text": lambda: computing('"1e-999999999" + 1'),
    "pow": lambda: computing("pow(10, 1e9)"),
    "parseint": lambda: computing('parseint(replace(format("%9999s", ""), " ", "9"), 10)'),
    "range": lambda: computing("range(1e15)"),
    "range of fractions": lambda: computing("range(0, 1, 1e-299)"),
    "format width": lambda: computing('format("%99999999999s", "")'),
    "format precision": lambda: computing('format("%.999999f", 1)'),
    "formatlist": lambda: computing('formatlist("%4000000d", range(1000))'),
    "indent": lambda: computing('indent(1e12, "\\n")'),
    "join": lambda: computing(f"join({LONG}, range(1000))"),
    "replace": lambda: computing(f'replace({LONG}, " ", {LONG})'),
    "regex_replace": lambda: computing(f'regex_replace({LONG}, " ", {LONG})'),
    "split": lambda: computing(f'split("", {LONG})'),
    "setproduct": lambda: computing("setproduct([for n in range(9) : range(1000)]...)"),
    "bcrypt": lambda: computing('bcrypt("a", 31)'),
    "jsondecode": lambda: computing(f'jsondecode("{"[" * 50_000}")'),
    "yaml nesting": lambda: computing(f'yamldecode("{"[" * 50_000}")'),
    "yaml aliases": lambda: computing(
        'yamldecode("- &0 a\\n%{for n in range(60)}- &${n + 1} [*${n}, *${n}]\\n%{endfor}")'
    ),
    "many comparisons": lambda: repeated("local.v == local.v", "range(10000)"),
    "many fractions": lambda: repeated('"${1 / 3} "'),
    "many failures": lambda: repeated("local.v.absent", "{}"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_too_much_is_refused_by_name(kind):
    assert "limit" in errors_in(TOO_MUCH[kind]())[-1]


@pytest.mark.parametrize(
    "layer", ["[@]", "{ a = @ }", '"a${@}"', "try(@)", "[for a in [1] : @][0]", "abs(@)"]
)
def test_nesting_within_the_limit_fits_the_stack(layer):
    expression = "1"
    for _ in range(60):
        expression = layer.replace("@", expression)
    assert "1" in read(computing(f"jsonencode({expression})")).document["Name"]


def test_a_long_sum_is_not_nesting():
    assert read(computing(" + ".join(["1"] * 5000))).document["Name"] == "5000"


def test_a_job_of_a_thousand_groups_is_within_the_limits():
    body = f'count = 2\nmeta {{ a = "${{upper("b")}}" }}\nnetwork {{ port "http" {{}} }}\n{TASK}'
    groups = "".join(f'group "g{n}" {{\n{body}\n}}\n' for n in range(1000))
    assert len(read(f'job "web" {{\n{groups}}}').document["TaskGroups"]) == 1000
