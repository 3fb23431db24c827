import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.templates import TemplateError, check_template, parse, render
from tests.formats.templates.samples import Cluster


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a\n{{ if 1 }}\nb", 2, 'this "if" has no "end"'),
        ("\n\n{{ end }}", 3, "belongs to no if"),
        ("{{ 1\n\n", 1, 'has no "}}"'),
        ("{{ print\n 'ab' }}", 2, "one character"),
        ('{{ "a }}', 1, "never ends"),
        ('{{ "\\d" }}', 1, "is no escape"),
        ("{{/* a */ 1 }}", 1, "comment does not end"),
        ("{{ }}", 1, "a value should come"),
        ("{{ (1 }}", 1, 'has no ")"'),
        ("{{ 1x }}", 1, "not a number"),
        ("{{ 99999999999999999999 }}", 1, "64 bits"),
        ("{{ break }}", 1, "inside a range"),
        ("{{ with $name := 1 }}{{ end }}\n{{ $name }}", 2, "not declared"),
        ("{{ if 1 }}{{ else }}{{ else }}{{ end }}", 1, 'no use for "else"'),
        ('{{ define "a" }}1{{ end }}\n{{ define "a" }}2{{ end }}', 2, "defined twice"),
        ("{{ " + "(" * 1000 + " }}", 1, "nested more than"),
        ('{{/*\n*/}}{{ nomadVr "a" }}', 2, 'did you mean "nomadVar"?'),
        ('{{ upper "a" }}', 1, 'did you mean "sprig_upper"?'),
        ('{{ sprig_uper "a" }}', 1, 'did you mean "sprig_upper"?'),
        ('{{ secret "a" }}{{ secret "b" }}', 1, "read it with nomadVar"),
        ('{{ plugin "sh" }}', 1, "prestart task"),
    ],
)
def test_a_mistake_has_its_line_and_cause(text, line, message):
    [(found_line, found)] = check_template(text)
    assert found_line == line
    assert message in found


def test_other_delimiters_leave_braces_alone():
    program = parse('{{ .a }} [[- "]]" -]] [[/* c */]]!', "[[", "]]")
    assert render(program, Cluster({})) == "{{ .a }}]]!"


MARKS = ["{{", "}}", "{{- ", " -}}", " ", "(", ")", "|", ":=", "=", ",", '"', "/*", "*/", "\n"]
WORDS = ["if", "else", "end", "range", "with", "block", "$", "$a", ".", ".b", "1", '"a"', "or"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(MARKS + WORDS)).map("".join))
def test_any_text_renders_or_is_refused_at_one_of_its_lines(inside):
    text = "{{ " + inside + " }}"
    try:
        render(parse(text), Cluster({}))
    except TemplateError as error:
        assert 1 <= error.line <= text.count("\n") + 1
