"""Short forms, types and unknown keys. The long forms are those that Compose 5.5 prints."""

import json
from pathlib import Path

import pytest

from tests.formats.compose.projects import errors, project, service, warnings, web


def port(target, published=None, protocol="tcp", **rest):
    given = {"published": published} if published else {}
    return {"mode": "ingress", "target": target, "protocol": protocol, **given, **rest}


def bind(source, target, **rest):
    return {"type": "bind", "source": source, "target": target, "bind": {}, **rest}


@pytest.mark.parametrize(
    ("written", "long_form"),
    [
        ("ports: [80, 22:22, 22:22]", [port(80), port(22, "22")]),
        ("ports: [8-9:1-2/UDP]", [port(1, "8", "udp"), port(2, "9", "udp")]),
        ("ports: [8-9:1]", [port(1, "8-9")]),
        ("ports: ['[::1]:8:1']", [port(1, "8", host_ip="::1")]),
        ("ports: [127.0.0.1::1]", [port(1, host_ip="127.0.0.1")]),
        ("ports: [{target: '1', published: 8, mode: host}]", [port(1, "8", mode="host")]),
        ("volumes: [/data/]", [{"type": "volume", "target": "/data", "volume": {}}]),
        ("volumes: ['~/a:/b:ro']", [bind("/home/me/a", "/b", read_only=True)]),
        (
            "volumes: ['/a:/b:rw,Z,rshared']",
            [bind("/a", "/b", bind={"selinux": "Z", "propagation": "rshared"})],
        ),
        (
            "volumes: ['v:/b:nocopy']",
            [{"type": "volume", "source": "v", "target": "/b", "volume": {"nocopy": True}}],
        ),
        (
            "volumes: [{type: tmpfs, target: /t, tmpfs: {size: 1k, mode: 01777}}]",
            [{"type": "tmpfs", "target": "/t", "tmpfs": {"size": "1024", "mode": 0o1777}}],
        ),
        ("devices: [/dev/a]", [{"source": "/dev/a", "target": "/dev/a", "permissions": "rwm"}]),
        ("secrets: [s]", [{"source": "s", "target": "/run/secrets/s"}]),
        ("configs: [{source: c, mode: 0440}]", [{"source": "c", "mode": "0440"}]),
        ("configs: [{source: c, mode: '440'}]", [{"source": "c", "mode": "0440"}]),
        ("environment: [A=b=c, HOME, UNSET]", {"A": "b=c", "HOME": "/home/me", "UNSET": None}),
        ("environment: {A: true, B: 1, C: ''}", {"A": "true", "B": "1", "C": ""}),
        ("labels: [a, b=c]", {"a": "", "b": "c"}),
        ("extra_hosts: ['b:::1', 'a=[::2]']", ["a=::2", "b=::1"]),
        ("extra_hosts: {a: [1.1.1.1, 2.2.2.2]}", ["a=1.1.1.1", "a=2.2.2.2"]),
        ("dns: 1.1.1.1", ["1.1.1.1"]),
        ("dns: [$UNSET, 1.1.1.1]", ["1.1.1.1"]),
        ("entrypoint: ''", []),
        ("depends_on: [db]", {"db": {"condition": "service_started", "required": True}}),
        ("networks: [default]", {"default": None}),
        (
            "healthcheck: {test: a b, interval: 90s, retries: 0}",
            {"test": ["CMD-SHELL", "a b"], "interval": "1m30s", "retries": 0},
        ),
        ("mem_limit: 1.5GiB", "1610612736"),
        ("memswap_limit: -1", "-1"),
        ("cpus: '0.50'", 0.5),
        ("read_only: yes", True),
        ("restart: no", "no"),
        ("ulimits: {a: '1', b: {soft: 0, hard: 2}}", {"a": 1, "b": {"soft": 0, "hard": 2}}),
        ("gpus: all", [{"count": -1}]),
        ("build: https://a/b.git", {"context": "https://a/b.git", "dockerfile": "Dockerfile"}),
        ("deploy: {replicas: 0}", {"replicas": 0, "resources": {}, "placement": {}}),
    ],
)
def test_a_setting_takes_its_long_form(written, long_form):
    rest = "  db: {image: a}\nvolumes: {v: }\nsecrets: {s: {file: s}}\nconfigs: {c: {content: ''}}"
    found = service(web(written, rest), environment={"HOME": "/home/me"})
    assert found[written.partition(":")[0]] == long_form


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("""a  "b c" 'd e'f g\\ h "" #i""", ["a", "b c", "d ef", "g h", "", "#i"]),
        (r"""a "\"\$$b\n" '\n'""", ["a", '"$b\n', r"\n"]),
        ("a `b c` $$(d e)", ["a", "`b c`", "$(d e)"]),
        ("sh -c 'a && b'", ["sh", "-c", "a && b"]),
        ("a 2>&1", ["a"]),
    ],
)
def test_a_command_line_is_split_into_words(line, words):
    assert service(web(f"command: {json.dumps(line)}"))["command"] == words


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (web("command: a && b"), 'services.web.command: no shell reads it, so "&& b" is ignored'),
        (web("volumes: ['/a:/a:cached', '/b:/b:cached']"), 'the option "cached" is ignored'),
        (web(rest="version: '3'"), "compose.yaml:3: version: is obsolete, and is ignored"),
    ],
)
def test_what_is_ignored_is_named_once(text, warning):
    (found,) = warnings(text)
    assert warning in found


def test_what_is_empty_by_default_or_an_extension_is_left_out():
    found = service(web("privileged: false, labels: [], ports: , mem_limit: 0, x-mine: 1"))
    defaults = {"command": None, "entrypoint": None, "networks": {"default": None}}
    assert found == {"image": "nginx", **defaults}


def test_resources_are_named_for_the_stack_unless_they_are_external():
    networks = "networks: {a: , b: {external: true}, c: {external: {name: x}}, d: {name: y}, e: }"
    found = project(web("networks: [a, b, c, d]", networks)).model["networks"]
    assert {key: each["name"] for key, each in found.items()} == {
        "a": "shop_a",
        "b": "b",
        "c": "x",
        "d": "y",
    }


def test_relative_paths_start_at_the_file():
    rest = """
volumes: {v: {driver: local, driver_opts: {o: bind, type: none, device: ./v}}}
secrets: {s: {file: ../s}}"""
    model = project(web("volumes: [.:/a, v:/v], secrets: [s]", rest)).model
    assert model["services"]["web"]["volumes"][0]["source"] == str(Path.cwd())
    assert model["volumes"]["v"]["driver_opts"]["device"] == str(Path.cwd() / "v")
    assert model["secrets"]["s"]["file"] == str(Path.cwd().parent / "s")


@pytest.mark.parametrize(
    ("written", "error"),
    [
        ("enviroment: []", 'enviroment: no such key; did you mean "environment"?'),
        ("deploy: {replica: 1}", 'deploy.replica: no such key; did you mean "replicas"?'),
        ("deploy: {replicas: -1}", 'deploy.replicas: must be from 0 to 2147483647, not "-1"'),
        ("deploy: {replicas: 1.5}", 'deploy.replicas: must be a whole number, not "1.5"'),
        ("deploy: []", "deploy: must be a map, not a list"),
        ("init: maybe", 'init: must be true or false, not "maybe"'),
        ("cpus: nan", 'cpus: must be a number, 0 or more, not "nan"'),
        ("mem_limit: 1 gig", 'mem_limit: must be a size such as "512m" or "1.5g", not "1 gig"'),
        ("stop_grace_period: 10", 'stop_grace_period: "10" is not a duration such as "30s"'),
        ("ports: 80", 'ports: must be a list, not "80"'),
        ("ports: [1, 70000]", 'ports[1]: "70000" is not a port up to 65535'),
        ("ports: [1-2:1-3]", "ports[0]: the ranges 1-2 and 1-3 differ in length"),
        ("ports: [localhost:1:1]", 'ports[0]: "localhost" is not an IP address'),
        ("ports: [1/http]", 'ports[0]: must be "tcp", "udp" or "sctp", not "http"'),
        ("ports: [{published: 1}]", 'ports[0]: needs "target"'),
        ("volumes: ['/a:']", 'volumes[0]: "/a:" is not [SOURCE:]TARGET[:OPTIONS]'),
        (r"volumes: ['C:\a:/a']", r'volumes[0]: "C:\a:/a" has a Windows path'),
        ("volumes: [{type: bind, target: /a}]", 'volumes[0]: a bind mount needs "source"'),
        ("environment: [A: b]", "environment[0]: must be text, not a map; put quotes around"),
        ("environment: [=b]", 'environment[0]: has no name before its "="'),
        ("command: a 'b", "command: a ' is never closed"),
        ("healthcheck: {test: [curl]}", 'healthcheck.test: as a list, it must start with "CMD"'),
        ("extra_hosts: [a]", 'extra_hosts[0]: must be NAME=ADDRESS, not "a"'),
        ("depends_on: {a: {condition: up}}", 'depends_on.a.condition: must be "service_started"'),
    ],
)
def test_a_mistake_has_its_file_line_and_key(written, error):
    (found,) = errors(web(written))
    assert found.startswith(f"compose.yaml:2: services.web.{error}")


def test_all_mistakes_are_reported_in_the_order_of_the_file():
    found = errors("services:\n  a b:\n    imag: a\n    ports:\n      - x\nvolume: {}")
    assert [each.split(":")[1] for each in found] == ["2", "3", "5", "6"]


def test_a_long_form_has_the_place_of_its_short_form():
    found = project("services:\n  web:\n    image: a\n    ports:\n      - 1-2\n      - 3\n")
    place = found.place_of(("services", "web", "ports", 2, "target"))
    assert (place.file, place.line, place.key) == ("compose.yaml", 6, "services.web.ports[1]")
