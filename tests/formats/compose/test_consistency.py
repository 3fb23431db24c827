import pytest

from tests.formats.compose.projects import errors, service, web


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("name: a", 'compose.yaml:1: there are no "services"'),
        ("services:\n  web:", 'compose.yaml:2: services.web: needs an "image"'),
        ("services: {web: {image: $A}}", 'image: is empty (the variable "A" is not set)'),
        (
            web("networks: [bak]", "networks: {back: }"),
            'networks[0]: the top-level "networks" has no "bak"; did you mean "back"?',
        ),
        (web("volumes: [data:/d]"), 'volumes[0]: the top-level "volumes" has no "data"'),
        (web("secrets: [s]"), 'secrets[0]: the top-level "secrets" has no "s"'),
        (web("configs: [c]"), 'configs[0]: the top-level "configs" has no "c"'),
        (web("depends_on: [db]"), 'depends_on[0]: there is no service "db"'),
        (web("links: [db:x]"), 'links[0]: there is no service "db"'),
        (web("network_mode: service:db"), 'network_mode: there is no service "db"'),
        (web("depends_on: [web]"), "the services wait for each other: web > web"),
        (
            web(
                "depends_on: [a]",
                "  a: {image: a, links: [b]}\n  b: {image: b, volumes_from: [web]}",
            ),
            "compose.yaml:2: services.web.depends_on[0]: "
            "the services wait for each other: web > a > b > web",
        ),
        (
            web("depends_on: [db]", "  db: {image: a, profiles: [data]}"),
            'the service "db" is off unless its profile "data" is on',
        ),
        (web("network_mode: host, networks: [default]"), 'cannot be set beside "networks"'),
        (web("scale: 1, deploy: {replicas: 2}"), "scale: differs from deploy.replicas"),
        (web("ulimits: {a: {soft: 1}}"), 'ulimits.a: needs both "soft" and "hard"'),
        (web(rest="secrets: {s: }"), 'secrets.s: needs "file", "environment" or "external"'),
        (web(rest="configs: {c: {file: a, content: b}}"), 'has both "file" and "content"'),
        (web(rest="volumes: {v: {external: true, driver: a}}"), "volumes.v.driver: cannot be set"),
    ],
)
def test_parts_that_do_not_fit_together_are_an_error(text, error):
    (found,) = errors(text)
    assert error in found


def test_a_dependency_that_is_not_required_may_be_off():
    text = web("depends_on: {db: {required: false}}", "  db: {image: a, profiles: [data]}")
    assert service(text)["depends_on"]["db"]["required"] is False


def test_a_link_implies_a_dependency_but_does_not_change_one():
    rest = "  a: {image: a}\n  b: {image: b}"
    found = service(web("links: [a, b], depends_on: {b: {condition: service_healthy}}", rest))
    assert found["depends_on"] == {
        "a": {"condition": "service_started", "restart": True, "required": True},
        "b": {"condition": "service_healthy", "required": True},
    }
