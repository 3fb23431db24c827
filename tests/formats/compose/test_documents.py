"""Several files, `extends` and `include`."""

from pathlib import Path

import pytest

from tests.formats.compose.projects import errors, project, service, warnings, web

MERGES = [
    ("user: a", "user: b", "user: b"),
    ("privileged: true", "privileged: false", ""),
    ("command: [a, b]", "command: [c]", "command: [c]"),
    ("command: a", "command: null", ""),
    (
        "healthcheck: {test: a, retries: 1}",
        "healthcheck: {test: b}",
        "healthcheck: {test: b, retries: 1}",
    ),
    ("environment: [A=1, B=1]", "environment: {B: 2}", "environment: [A=1, B=2]"),
    ("dns: a", "dns: [b, a]", "dns: [a, b]"),
    ("ports: [1:1, 2]", "ports: [{target: 1, published: 1}, 2/udp]", "ports: [1:1, 2, 2/udp]"),
    ("volumes: [/a:/a, /b:/b]", "volumes: [/c:/a/]", "volumes: [/c:/a, /b:/b]"),
    ("tmpfs: /t:size=1", "tmpfs: /t", "tmpfs: /t"),
    (
        "networks: {default: {aliases: [a]}}",
        "networks: [default]",
        "networks: {default: {aliases: [a]}}",
    ),
    (
        "ulimits: {a: {soft: 1, hard: 3}}",
        "ulimits: {a: {soft: 2}}",
        "ulimits: {a: {soft: 2, hard: 3}}",
    ),
    ("logging: {driver: a, options: {k: v}}", "logging: {driver: b}", "logging: {driver: b}"),
    ("logging: {driver: a}", "logging: {options: {k: v}}", "logging: {driver: a, options: {k: v}}"),
    ("ports: [1]", "ports: !reset []", ""),
    ("ports: [1]", "ports: !override [2]", "ports: [2]"),
    ("labels: [a=1, b=1]", "labels: {a: !reset null}", "labels: [b=1]"),
    ("labels: [a=1]", "labels: !override [b=1]", "labels: [b=1]"),
]


@pytest.mark.parametrize(("earlier", "later", "result"), MERGES)
def test_a_later_file_merges_onto_an_earlier(earlier, later, result):
    assert service(web(earlier), web(later)) == service(web(result))


@pytest.mark.parametrize(("earlier", "later", "result"), MERGES)
def test_a_service_merges_onto_the_one_it_extends(earlier, later, result):
    text = web(f"extends: base, {later}", f"  base: {{image: a, {earlier}}}")
    assert service(text) == service(web(result))


def test_a_later_file_can_remove_a_service_and_a_third_start_it_afresh():
    files = web(rest="  db: {image: a, user: a}"), "services: {db: !reset null}"
    assert list(project(*files).model["services"]) == ["web"]
    assert "user" not in project(*files, "services: {db: {image: b}}").model["services"]["db"]


def test_a_merged_setting_has_the_place_of_the_file_that_set_it():
    found = project(web("user: a, pid: a"), web("pid: b"))
    places = [found.place_of(("services", "web", key)).file for key in ("user", "pid")]
    assert places == ["compose.yaml", "2.yaml"]


def test_paths_in_an_extended_file_start_at_that_file():
    files = {
        "lib/a.yaml": "services: {a: {extends: b}, b: {extends: {file: more/c.yaml, service: c}}}",
        "lib/more/c.yaml": "services: {c: {volumes: [./d:/d], env_file: e}, broken: {scale: 1}}",
        "lib/more/e": "A=1",
    }
    found = project(web("extends: {file: lib/a.yaml, service: a}"), beside=files)
    (only,) = found.model["services"].values()
    assert only["volumes"][0]["source"] == str(Path("lib/more/d").absolute())
    assert only["environment"] == {"A": "1"}
    assert found.place_of(("services", "web", "volumes", 0)).key == "services.c.volumes[0]"


INCLUDED = {
    "db/compose.yaml": "name: other\nservices: {db: {image: 'pg:$A$B', build: {}, user: a}}",
    "db/.env": "A=1\nB=1",
}


def test_an_included_project_has_its_own_folder_and_variables_under_the_includers():
    text = web("depends_on: [db], user: x$A", "include: [db/compose.yaml]")
    found = project(text, beside=INCLUDED, environment={"B": "2"}, name=None)
    services = found.model["services"]
    assert (services["db"]["image"], services["web"]["user"]) == ("pg:12", "x")
    assert services["db"]["build"]["context"] == str(Path("db").absolute())
    assert found.name != "other"


def test_an_include_may_name_its_overrides_variables_and_folder():
    text = "include: [{path: [db/compose.yaml, o.yaml], env_file: e, project_directory: .}]"
    files = INCLUDED | {"o.yaml": "services: {db: {user: b}}", "e": "A=3\nB=4"}
    db = project(text, beside=files).model["services"]["db"]
    assert (db["image"], db["user"], db["build"]["context"]) == ("pg:34", "b", str(Path.cwd()))


def test_the_including_file_may_change_or_extend_what_it_includes():
    text = "include: [db/compose.yaml]\nservices: {db: {user: b}}"
    assert project(text, beside=INCLUDED).model["services"]["db"]["user"] == "b"
    assert service(web("extends: db", "include: [db/compose.yaml]"), beside=INCLUDED)["user"] == "a"


def test_two_includes_that_disagree_are_remarked_on():
    files = {"a.yaml": web("user: a"), "b.yaml": web("user: b")}
    assert warnings("include: [a.yaml, a.yaml]", beside=files) == []
    assert warnings("include: [a.yaml, b.yaml]") == [
        "b.yaml:2: services.web: is also in a.yaml, which outranks this"
    ]
    assert service("include: [a.yaml, b.yaml]")["user"] == "a"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (web("extends: wbe"), 'services.web.extends: compose.yaml has no service "wbe"'),
        (web("extends: a", "  a: {extends: web}"), "web > a > web"),
        (web("extends: {file: compose.yaml, service: web}"), "web > web"),
        (
            web("extends: {file: no, service: a}"),
            'compose.yaml:2: services.web.extends: cannot read "no"',
        ),
        ("include: [no]", 'compose.yaml:1: include[0]: cannot read "no"'),
        ("include: [./compose.yaml]", "include each other: compose.yaml > compose.yaml"),
    ],
)
def test_a_reference_to_nothing_or_to_itself_is_an_error(text, error):
    (found,) = errors(text)
    assert error in found


def test_includes_cannot_multiply_without_limit(monkeypatch):
    monkeypatch.setattr("roost.formats.compose.report.MAX_VALUES", 2000)
    files = {f"{n}.yml": f"include: [{n + 1}.yml, {n + 1}.yml]" for n in range(25)}
    assert "values" in errors("include: [0.yml]", beside=files | {"25.yml": web()})[0]
