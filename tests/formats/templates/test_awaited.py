import pytest

from roost.formats.templates import Missing, parse, render
from roost.formats.templates.awaited import WAITING_FUNCTIONS, awaited
from roost.formats.templates.functions import variables


class Nothing:
    namespace, own_paths = "default", ("nomad/jobs",)

    def ask(self, query):
        return None


@pytest.mark.parametrize("name", variables.FUNCTIONS)
def test_the_functions_said_to_wait_are_those_that_do(name):
    default = '"b"' if name == "keyOrDefault" else ""
    try:
        render(parse(f'{{{{ {name} "a" {default} }}}}', "{{", "}}"), Nothing(), False)
    except Missing:
        assert name in WAITING_FUNCTIONS
    else:
        assert name not in WAITING_FUNCTIONS


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('{{ (nomadVar "a").b }}{{ printf "%s" (key "c") | parseJSON }}', ["a", "c"]),
        ('{{ range service "s" }}{{ key "a" }}{{ else }}{{ key "b" }}{{ end }}', ["a", "b"]),
        ('{{ define "d" }}{{ key "a" }}{{ end }}{{ template "d" key "b" }}', ["b", "a"]),
        ('{{ key (env "A") }}{{ env "A" | key }}', [None, None]),
        ('{{ if keyExists "a" }}{{ key "a" }}{{ else }}{{ key "b" }}{{ end }}', ["b"]),
        ("{{ range nomadVarList }}{{ nomadVar .Path }}{{ end }}", []),
    ],
)
def test_all_that_a_template_waits_for_is_found(text, names):
    assert [each.name for each in awaited(parse(text, "{{", "}}"))] == names
