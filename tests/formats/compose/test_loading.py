import copy
import json
import random
from pathlib import Path

import pytest

from roost.formats.compose import InvalidProject, load
from tests.formats.compose.projects import errors, project, service, warnings, web, write


def test_the_main_file_and_its_override_are_found_from_a_folder_below(monkeypatch):
    write(
        {
            "My Shop/docker-compose.yml": web("user: a, pid: $A"),
            "My Shop/docker-compose.override.yml": web("user: b"),
            "My Shop/.env": "A=host",
            "My Shop/src/main.py": "",
        }
    )
    monkeypatch.chdir("My Shop/src")
    found = load()
    assert found.name == "myshop"
    assert found.model["services"]["web"].items() >= {"user": "b", "pid": "host"}.items()


def test_a_file_that_is_named_gets_no_override():
    assert "user" not in service(web(), beside={"compose.override.yaml": web("user: a")})


def test_dot_env_may_name_the_files():
    write({".env": "COMPOSE_FILE=a.yml:b.yml", "a.yml": web(), "b.yml": web()})
    assert [file.name for file in load().files] == ["a.yml", "b.yml"]


def test_having_no_file_says_so():
    with pytest.raises(InvalidProject, match=r"there is no compose\.yaml"):
        load()


def test_the_environment_outranks_dot_env():
    found = service(web("user: $A$B"), beside={".env": "A=1\nB=1"}, environment={"B": "2"})
    assert found["user"] == "12"


@pytest.mark.parametrize(
    ("options", "user"),
    [
        ({"env_files": [Path("1"), Path("2")]}, "-1-12"),
        ({"environment": {"COMPOSE_ENV_FILES": "1,2"}}, "-1-12"),
        ({"environment": {"COMPOSE_DISABLE_ENV_FILE": "true"}}, "--"),
    ],
)
def test_other_files_of_variables_take_the_place_of_dot_env(options, user):
    files = {".env": "A=0", "1": "B=1\nC=1", "2": "C=${C}2"}
    assert service(web("user: $A-$B-$C"), beside=files, **options)["user"] == user


@pytest.mark.parametrize(
    ("flag", "environment", "name"),
    [
        ("a", {"COMPOSE_PROJECT_NAME": "b"}, "a"),
        (None, {"COMPOSE_PROJECT_NAME": "b"}, "b"),
        (None, {"C": "c"}, "last-c"),
    ],
)
def test_the_name_is_the_flags_else_the_variables_else_the_last_files(flag, environment, name):
    files = web("user: $COMPOSE_PROJECT_NAME", "name: first"), "name: Last-$C"
    model = project(*files, name=flag, environment=environment).model
    assert model["name"] == model["services"]["web"]["user"] == name


def test_a_written_name_is_made_valid_with_a_warning():
    text = web(rest="name: Café 1")
    assert project(text, name=None).name == "caf1"
    assert warnings(text, name=None)[0].startswith("compose.yaml:3: name: loses what")


def test_a_chosen_name_must_be_valid():
    assert errors(web(), name="My Shop")[0].startswith('"My Shop" cannot name a stack')


PROFILES = web(rest="  a: {image: a, profiles: [x]}\n  b: {image: b, profiles: [y, z]}")


@pytest.mark.parametrize(
    ("options", "services"),
    [
        ({}, "web"),
        ({"profiles": ["z"], "environment": {"COMPOSE_PROFILES": "x"}}, "web b"),
        ({"environment": {"COMPOSE_PROFILES": "x, y"}}, "web a b"),
        ({"profiles": ["*"]}, "web a b"),
    ],
)
def test_profiles_choose_the_services(options, services):
    assert list(project(PROFILES, **options).model["services"]) == services.split()


def test_a_profile_that_no_service_has_is_remarked_on():
    assert warnings(PROFILES, profiles=["w"]) == ['no service has the profile "w"']


SAMPLE = {
    "include": [{"path": ["other.yaml"], "env_file": "e", "project_directory": "."}],
    "services": {
        "web": {
            "extends": {"file": "other.yaml", "service": "db"},
            "build": {"context": ".", "args": ["A"]},
            "depends_on": {"db": {"condition": "service_healthy"}},
            "env_file": [{"path": "e", "required": False}],
            "extra_hosts": {"a": ["::1"]},
            "devices": [{"source": "/dev/a"}],
            "networks": {"n": {"aliases": ["a"]}},
            "ports": [{"target": 1, "published": 2}],
            "post_start": [{"command": "a"}],
            "secrets": [{"source": "s", "mode": 256}],
            "volumes": [{"type": "bind", "source": ".", "target": "/a", "bind": {}}, "v:/v"],
        }
    },
    "networks": {"n": {"external": {"name": "a"}}},
    "volumes": {"v": {"driver": "local", "driver_opts": {"o": "bind", "device": "."}}},
    "secrets": {"s": {"file": "s"}},
}
ODD_VALUES = [
    "null",
    '""',
    "-1.5",
    '"\\0"',
    "[]",
    "[[a]]",
    "{}",
    "{a: {}}",
    "!reset a",
    "!override {}",
]


def with_one_value_changed(value, odd):
    """Each way to write `value` as YAML with `odd` in the place of one part."""
    yield odd
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            marked = copy.copy(value)
            marked[key] = "HERE"
            for part in with_one_value_changed(value[key], odd):
                yield json.dumps(marked).replace('"HERE"', part)


def test_an_odd_value_in_any_place_is_read_or_refused_with_its_file():
    files = {"other.yaml": "services: {db: {image: a}}", "e": "A=1"}
    assert service(json.dumps(SAMPLE), beside=files)["image"] == "a"
    texts = [text for odd in ODD_VALUES for text in with_one_value_changed(SAMPLE, odd)]
    for text in random.Random(0).sample(texts, 120):
        try:
            project(text)
        except InvalidProject as invalid:
            assert all(problem.file for problem in invalid.problems), text
