import json
from pathlib import Path

import pytest

from roost.formats.templates import TemplateError
from tests.formats.templates.samples import rendered

# What Nomad 1.11.3 made of each template, with the variable `WEB`.
BY_NOMAD = json.loads(Path(__file__).with_name("rendered_by_nomad.json").read_text("utf-8"))


@pytest.mark.parametrize("case", BY_NOMAD, ids=range(len(BY_NOMAD)))
def test_a_template_renders_as_in_nomad(case):
    assert rendered(case["template"]) == case["output"]


def test_bytes_that_are_not_text_pass_through():
    assert rendered('{{ base64Decode "/wA=" | printf "%s" | base64Encode }}') == "/wA="


def test_a_strict_template_refuses_a_missing_key():
    text = '{{ with nomadVar "nomad/jobs/web" }}\n{{ .emtpy }}{{ end }}'
    assert rendered(text) == "\n"
    with pytest.raises(
        TemplateError, match='line 2: there is no key "emtpy"; did you mean "empty"'
    ):
        rendered(text, strict=True)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ('{{ add 1 "2" }}', "needs numbers, not string"),
        ("{{ 1 | divide 0 }}", "division by zero"),
        ("{{ lt 1 2.5 }}", "cannot compare int with float64"),
        ("{{ toUpper }}", "takes 1 argument"),
        ("{{ toUpper 1 }}", "should be of type string, not int"),
        ("{{ 1 2 }}", "is no function"),
        ('{{ range "a" }}{{ end }}', "cannot go through"),
        ('{{ range service "db" }}{{ .Adress }}{{ end }}', 'did you mean "Address"'),
        ('{{ template "t" }}', 'no template "t"'),
        ('{{ regexMatch "(" "" }}', "not a regular expression"),
        ('{{ nomadVar "../jobs" }}', "not the path of a variable"),
        ('{{ nomadVar "nomad/jobs@other" }}', "outside the job's namespace"),
        ('{{ service "../jobs" }}', "not like NAME"),
        ("{{ range 1000000000000 }}{{ end }}", "steps"),
        ('{{ define "t" }}{{ template "t" }}{{ end }}{{ template "t" }}', "call each other"),
        ('{{ $a := "a" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}', "MiB"),
        ("{{ $a := 1 }}{{ range 99 }}{{ $a = sprig_list $a $a }}{{ end }}", "MiB"),
        ('{{ $a := sprig_dict }}{{ sprig_set $a "a" $a }}', "nested more than"),
        ('{{ printf "%999999999d" 1 }}', "MiB"),
        ('{{ sprig_repeat 999999999999 "a" }}', "MiB"),
        ("{{ loop 999999999999 }}", "MiB"),
    ],
)
def test_a_failure_has_its_line_and_cause(action, message):
    with pytest.raises(TemplateError, match=f"^line 2: .*{message}"):
        rendered(f"\n{action}")
