import pytest

from tests.formats.compose.translate.on_node import settings

DATA = "volumes: ['data:/data']"


@pytest.mark.parametrize(
    ("keys", "declared", "source", "provision"),
    [
        ("", "", "shop_data", "once"),
        ("", "name: kept", "kept", "once"),
        ("", "external: true", "data", ""),
        ("deploy: {mode: global}", "external: true", "data", ""),
        ("scale: 3", "", "shop_data", "once"),
        ("scale: 3", "name: '{{.Service.Name}}_db_{{.Task.Slot}}'", "shop_web_db", "per-slot"),
        ("scale: 3", "name: 'db-{{.Node.Hostname}}'", "db", "per-node"),
        ("deploy: {mode: global}", "", "shop_data", "per-node"),
        ("deploy: {mode: global}", "name: 'db-{{.Task.Slot}}'", "db", "per-node"),
        (
            "deploy: {replicas: 2, placement: {max_replicas_per_node: 1}}",
            "",
            "shop_data",
            "per-node",
        ),
        ("scale: 2, ports: [{target: 1, published: 1, mode: host}]", "", "shop_data", "per-node"),
        ("scale: 2, ports: ['0.0.0.0:1:1']", "", "shop_data", "once"),
    ],
)
def test_a_named_volume_is_made_as_often_as_its_users_need(
    compose, keys, declared, source, provision
):
    stack = compose.web(f"{DATA}, {keys}", f"volumes: {{data: {{{declared}}}}}")
    assert stack.errors == ()
    request = stack.jobs[0].groups[0].volumes["data"]
    assert (request.source, request.provision) == (source, provision)
    assert [(each.name, each.external) for each in stack.volumes] == [(source, not provision)]


def test_services_that_share_a_volume_agree_on_how_it_is_made(compose):
    jobs = compose.jobs("""
        services:
          agent: {image: app, volumes: ["data:/data:ro"], deploy: {mode: global}}
          web: {image: app, volumes: ["data:/a", "data:/b"]}
        volumes: {data: {}}
    """)
    [agent], [web] = jobs["agent"].groups, jobs["web"].groups
    assert agent.volumes == web.volumes
    assert [
        (m.destination, m.read_only) for g in (agent, web) for m in g.tasks[0].volume_mounts
    ] == [
        ("/data", True),
        ("/a", False),
        ("/b", False),
    ]


def test_an_anonymous_volume_is_each_replicas_own_and_keeps_its_name(compose):
    [before] = compose.group("volumes: [/a/b]").volumes.values()
    after = list(compose.group("volumes: [/0, /a-b, /a/b], scale: 2").volumes.values())
    assert before.provision == "per-slot"
    assert before in after
    assert len({each.source for each in after}) == 3


def test_replicas_that_a_volume_keeps_together_are_told_so(compose):
    assert "all run on its node" in compose.warning(f"{DATA}, scale: 2", "volumes: {data: {}}")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("'/srv:/a:ro'", {"kind": "host", "source": "/srv", "read_only": True}),
        ("'/srv:/a:rslave'", {"creates_source": True, "propagation": "rslave"}),
        ("{type: bind, source: /srv, target: /a}", {"creates_source": False}),
        ("'/srv/{{.Task.Slot}}/$${HOME}:/a'", {"source": "/srv/2/${HOME}"}),
        ("'/secrets/key:/a'", {"kind": "host", "source": "/secrets/key", "is_seeded": False}),
        (
            "{type: tmpfs, target: /a, tmpfs: {size: 1k, mode: '1777'}}",
            {"kind": "tmpfs", "options": ("size=1024", "mode=1777")},
        ),
    ],
)
def test_the_driver_mounts_paths_and_tmpfs(compose, written, expected):
    [mount] = settings(compose.task(f"volumes: [{written}]")).mounts
    assert {name: getattr(mount, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("options", "kind", "source"),
    [
        ("type: none, o: bind, device: /mnt/a", "host", "/mnt/a"),
        ("type: nfs, o: 'addr=192.0.2.1,rw', device: ':/export'", "remote", ":/export"),
        ("type: tmpfs, o: size=1m, device: tmpfs", "tmpfs", ""),
    ],
)
def test_the_local_drivers_options_tie_a_service_to_no_node(compose, options, kind, source):
    group = compose.group(DATA, f"volumes: {{data: {{driver_opts: {{{options}}}}}}}")
    [mount] = settings(group.tasks[0]).mounts
    assert (mount.kind, mount.source, mount.target, group.volumes) == (kind, source, "/data", {})


def test_a_plugins_volume_becomes_a_local_one_with_a_warning(compose):
    rest = "volumes: {data: {driver: rexray, driver_opts: {type: ssd}}}"
    assert compose.group(DATA, rest).volumes["data"].provision == "once"
    assert compose.warning(DATA, rest).startswith("volumes.data.driver: is ignored")


def test_a_mount_of_the_docker_socket_says_what_to_do(compose):
    error = compose.error("volumes: ['/var/run/docker.sock:/var/run/docker.sock:ro']")
    assert error.startswith("services.web.volumes[0]: mounts the Docker socket")
    assert "only Traefik gets a stand-in. Remove the mount" in error


def test_a_bad_name_is_one_error_at_the_volume(compose):
    assert compose.error(DATA, "volumes: {data: {name: a/b}}").startswith("volumes.data.name: ")
