from pathlib import Path

import pytest

from roost.formats.compose import Project
from roost.formats.compose.translate import translate
from roost.formats.compose.translate.keys import KEYS

PAGE = Path(__file__).parents[4] / "docs/reference/compose.md"
OPENINGS = {"honoured": "Yes", "limited": "In part", "ignored": "Ignored", "refused": "Error"}


def table():
    sections = {}
    for section, rows in KEYS.items():
        sections.setdefault(rows, []).append(section)
    for rows, names in sections.items():
        under = ", ".join(f"`{name}`" if name else "The file" for name in names)
        for index, (verdict, keys, words) in enumerate(rows):
            named = ", ".join(f"`{key}`" for key in keys.split())
            said = f"{':' if verdict in ('ignored', 'refused') else '.'} {words}" if words else ""
            yield f"| {'' if index else under} | {named} | {OPENINGS[verdict]}{said} |"


def test_the_manual_has_the_table_of_keys():
    lines = PAGE.read_text().partition("\n## Keys\n")[2].splitlines()
    assert [line for line in lines if line.startswith("| ")][1:] == list(table())


def test_no_key_has_two_rows():
    for rows in KEYS.values():
        keys = [key for row in rows for key in row.keys.split()]
        assert len(keys) == len(set(keys))


def test_an_ignored_key_is_named_once_with_each_place_that_has_it(compose):
    [warning] = compose.stack("""
        x-common: &common
          image: app
          cpu_shares: 5
        services:
          a: *common
          b: *common
          c: {image: app, cpu_shares: 7}
    """).warnings
    assert (Path(warning.file).name, warning.line) == ("compose.yaml", 3)
    assert warning.message.startswith("x-common.cpu_shares: is ignored: use cpus")
    assert warning.message.endswith("(also at line 7)")


@pytest.mark.parametrize(
    ("keys", "rest", "key"),
    [
        ("build: {tags: [a]}", "", "services.web.build.tags"),
        ("pull_policy: never", "", "services.web.pull_policy"),
        ("oom_score_adj: -5", "", "services.web.oom_score_adj"),
        ("logging: {driver: syslog, options: {tag: a}}", "", "services.web.logging.driver"),
        ("logging: {options: {tag: a}}", "", "services.web.logging.options.tag"),
        ("ports: [{target: 80, name: http}]", "", "services.web.ports[0].name"),
        ("volumes: ['/a:/a:Z']", "", "services.web.volumes[0]"),
        ("restart: always, deploy: {restart_policy: {delay: 1s}}", "", "services.web.restart"),
        ("deploy: {mode: global, replicas: 2}", "", "services.web.deploy.replicas"),
        ("", "networks: {default: {driver_opts: {a: b}}}", "networks.default.driver_opts.a"),
        ("", "networks: {default: {enable_ipv4: false}}", "networks.default.enable_ipv4"),
    ],
)
def test_what_is_ignored_is_named(compose, keys, rest, key):
    assert compose.warning(keys, rest).startswith(f"{key}: is ignored")


def test_a_key_that_a_service_cannot_do_without_is_an_error(compose):
    assert compose.error("gpus: all").startswith("services.web.gpus: is not supported: ")


def test_a_value_that_asks_for_nothing_gets_no_warning(compose):
    stack = compose.web("runtime: runc", "networks: {default: {ipam: {driver: default}}}\nx-a: 1")
    assert (stack.errors, stack.warnings) == ((), ())


def test_a_key_that_the_table_lacks_is_named_too():
    model = {"services": {"web": {"image": "app", "network_mode": "host", "teleport": True}}}
    [warning] = translate(Project("shop", Path("/shop"), model)).warnings
    assert warning.message == "services.web.teleport: is ignored: Roost has nothing like it"
