"""What real containers, and a real Traefik, get from a translated stack."""

import hashlib

import pytest

from tests.cli.stack.stacks import SERVE, service
from tests.conformance.cluster import free_port, wait
from tests.conformance.everyday import background, fetch
from tests.images import PROGRAMS

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun")

TEXT = '${NOMAD_ALLOC_ID} $${HOME} {{ env "HOME" }}'


def test_containers_get_their_text_their_placeholders_their_files_and_their_names(stack):
    blob = bytes(range(256)) * 400
    (stack.roost.home / "blob").write_bytes(blob)
    environment = {
        "TEXT": TEXT.replace("$", "$$"),
        "SLOT": "{{.Task.Slot}}@{{.Node.Hostname}}",
        "PEER": '{{if eq .Task.Slot "1"}}second{{else}}first{{end}}@{{.Node.Hostname}}',
    }
    app = service(
        script=f"echo '{TEXT}' > /tmp/argument; {SERVE}",
        deploy={"replicas": 2, "update_config": {"monitor": "100ms", "parallelism": 0}},
        hostname="app{{.Task.Slot}}",
        user="1000",
        read_only=True,
        tmpfs=["/tmp:mode=1777"],
        environment=environment,
        secrets=[{"source": "blob", "uid": "1000", "gid": "7", "mode": "0400"}],
        links=["db:linked"],
    )
    db = service("2", container_name="named", networks={"default": {"aliases": ["aliased"]}})
    stack.write({"app": app, "db": db}, secrets={"blob": {"file": "blob"}})
    stack.deploy()

    script = """
        hostname; echo "$SLOT $PEER"; echo "$TEXT"; cat /tmp/argument
        stat -c '%u %g %a' /run/secrets/blob; sha256sum < /run/secrets/blob
        for name in db linked named aliased app1 app2; do wget -qO- $name; done
    """
    node = stack.running("app")[0]["NodeName"]
    alike = [TEXT, TEXT, "1000 7 400", f"{hashlib.sha256(blob).hexdigest()}  -", *"222211"]
    assert [printed.splitlines() for printed in stack.run("app", script)] == [
        ["app1", f"1@{node} second@{node}", *alike],
        ["app2", f"2@{node} first@{node}", *alike],
    ]


@pytest.mark.needs_root("traefik")
def test_traefik_finds_the_port_and_the_middlewares_that_its_swarm_provider_did(stack, tmp_path):
    def labels(name, *more):
        rule = f"traefik.http.routers.{name}.rule=Host(`{name}.test`)"
        return {"labels": ["traefik.enable=true", rule, *more]}

    also_on_90 = (
        f"mkdir -p /tmp/90/a; echo 90 > /tmp/90/a/index.html; httpd -p 90 -h /tmp/90; {SERVE}"
    )
    labelled = labels(
        "labelled",
        "traefik.swarm.network=default",
        "traefik.http.services.labelled.loadbalancer.server.port=90",
        "traefik.http.routers.labelled.middlewares=deeper@swarm",
    )
    exposed = labels("exposed", "traefik.http.middlewares.deeper.addprefix.prefix=/a")
    stack.write(
        {
            "labelled": service(script=also_on_90, ports=[80], deploy=labelled),
            "exposed": service("2", expose=[80], deploy=exposed),
        }
    )
    port, cluster = free_port(), stack.cluster
    argv = [
        "traefik",
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        f"--entryPoints.web.address=127.0.0.1:{port}",
        "--providers.providersThrottleDuration=100ms",
        "--providers.nomad.refreshInterval=1s",
        f"--providers.nomad.endpoint.address={cluster.address}",
        f"--providers.nomad.endpoint.token={cluster.token}",
    ]
    with background(argv, tmp_path / "traefik.log", cluster.env):
        stack.deploy()
        for host, page in (("labelled.test", "90\n"), ("exposed.test", "2\n")):
            assert wait(lambda h=host: fetch(f"http://127.0.0.1:{port}/", Host=h), host) == page
