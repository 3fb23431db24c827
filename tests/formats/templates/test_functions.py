import itertools
import re
from pathlib import Path

import pytest

from roost.formats.templates import Missing, Query, TemplateError
from roost.formats.templates.functions import FUNCTIONS
from tests.formats.templates.samples import instance, rendered


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ('{{ range nomadService "db" }}{{ .Port }} {{ end }}', "5001 5002 5003 "),
        ('{{ range service "db" }}{{ .Node }} {{ end }}', "n1 n3 "),
        ('{{ range service "db" "any" }}{{ .Status }} {{ end }}', "passing critical passing "),
        ('{{ range service "db|critical" }}{{ .Address }}{{ end }}', "192.0.2.2"),
        (
            '{{ range service "primary.db" }}{{ .ServiceMeta.zone }}{{ .ServiceMeta.x }}{{ end }}',
            "east",
        ),
        ('{{ len (service "db@dc2") }} {{ len (service "none") }}', "0 0"),
        ("{{ range services }}{{ .Name }}{{ .Tags }}{{ end }}", "db[primary]"),
        (
            '{{ range $tag, $all := service "db" | byTag }}{{ $tag }}{{ len $all }}{{ end }}',
            "primary1",
        ),
        ('{{ service "db" | byMeta "zone,x" | sprig_keys }}', "[east__no_x_]"),
        ('{{ key "a" }} {{ key "/b" }} {{ key "nomad/jobs/web/a" }}', "2 x y 1"),
        ('{{ keyExists "empty" }} {{ keyExists "z" }} {{ keyOrDefault "z" "d" }}', "true false d"),
        ('{{ range ls "pool" }}{{ .Key }}={{ .Value }}{{ end }}', "size=3"),
        ('{{ range ls "nomad/jobs/web" }}{{ .Key }} {{ end }}', "a b empty "),
        ('{{ tree "pool" | explode | toJSON }}', '{"deep":{"x":"4"},"size":"3"}'),
        ('{{ timestamp }} {{ timestamp "unix" }}', "1970-01-02T00:00:00Z 86400"),
        ('{{ sprig_now | sprig_date "Mon Jan _2 3:04PM .000" }}', "Fri Jan  2 12:00AM .250"),
        ('{{ define "t" }}<{{ . }}>{{ end }}{{ executeTemplate "t" "x" | toUpper }}', "<X>"),
        ('{{ trim "ab" "abba" }}|{{ sprig_randNumeric 5 | len }}', "|5"),
    ],
)
def test_a_function_gives_its_documented_result(text, output):
    assert rendered(text) == output


@pytest.mark.parametrize(
    "call", ['nomadVar "nomad/jobs"', 'key "z"', 'safeLs "z"', 'nomadVarListSafe "z"']
)
def test_data_that_does_not_exist_is_waited_for(call):
    with pytest.raises(Missing):
        rendered(f"{{{{ {call} }}}}")


def test_losing_an_instance_moves_only_the_keys_that_chose_it():
    def choices(*numbers):
        text = (
            '{{ range 40 }}{{ range nomadService 1 (print .) "db" }}{{ .Node }} {{ end }}{{ end }}'
        )
        return rendered(
            text, answers={Query("service", "db"): list(map(instance, numbers))}
        ).split()

    before, after = choices(1, 2, 3), choices(2, 1)
    assert set(before) == {"node-1", "node-2", "node-3"}
    assert all(was in (now, "node-3") for was, now in zip(before, after, strict=True))


def test_no_arguments_make_a_function_fail_without_a_template_error():
    values = ['"a"', "-1", "1e308", "nil", '(sprig_list 1 "a")', '(sprig_dict "a" 1)', "sprig_now"]
    lists = [" ".join(each) for n in range(3) for each in itertools.product(values, repeat=n)]
    for name, arguments in itertools.product(FUNCTIONS, lists):
        try:
            rendered(f"{{{{ {name} {arguments} }}}}")
        except TemplateError as error:
            assert name in error.message
        except Missing:
            pass


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[3] / "docs/reference/templates.md").read_text("utf-8")
    plain, _, sprig = manual.partition("### Sprig")
    listed = {*re.findall(r"`(\w+)", plain), *(f"sprig_{n}" for n in re.findall(r"`(\w+)", sprig))}
    assert FUNCTIONS.keys() - listed == set()
