"""From a project's folder to a site on HTTPS, on three hosts. The tests share one cluster."""

import base64
import json
import ssl
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest

from roost.server import x509
from roost.server.certificates.keys import key_pem
from tests.api.calls import ask
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.container_lab import IMAGE, NEEDS_CONTAINERS
from tests.conformance.routed_lab import NODES, PROGRAMS, RoutedLab
from tests.etcd import PROGRAM as ETCD

pytestmark = [NEEDS_CONTAINERS, pytest.mark.needs(*PROGRAMS)]

SITE = "https://app.example.com"
DOCKERFILE = f"""
FROM {IMAGE}
COPY www /www
EXPOSE 8000
CMD ["sh", "-c", "sleep 1; exec httpd -f -p 8000 -h /www"]
"""
ECHO = '#!/bin/sh\necho; echo "$REQUEST_URI $HTTP_X_FORWARDED_FOR $HTTP_X_NOTE"\n'
QUICK = "init: true, deploy: {update_config: {monitor: 1s}}"
COMPOSE = f"services: {{web: {{build: ., labels: [roost.route=app.example.com], {QUICK}}}}}"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with closing(RoutedLab(tmp_path_factory.mktemp("routing"), certificate_life_s=90)) as lab:
        yield lab


@pytest.fixture(scope="module")
def routed(lab):
    assert "Routing is on, at ports 80 and 443 of 3 nodes" in lab.enable(timeout=100)
    return lab


@pytest.fixture(scope="module")
def site(routed):
    said = publish(routed, "one")
    assert SITE in said, said
    answers(routed, SITE, "one")
    return routed


def publish(lab, page, stack="app", compose=COMPOSE, *flags, **options):
    folder = lab.project(stack)
    (folder / "www/cgi-bin").mkdir(parents=True, exist_ok=True)
    (folder / "Dockerfile").write_text(DOCKERFILE)
    (folder / "www/index.html").write_text(page)
    (folder / "www/cgi-bin/echo").write_text(ECHO)
    (folder / "www/cgi-bin/echo").chmod(0o755)
    return lab.deploy(stack, compose, *flags, **options)


def labelled(*labels, more=""):
    return f"services: {{web: {{build: ., labels: {json.dumps(labels)}, {QUICK}{more}}}}}"


def answers(lab, url, text, **options):
    for node in NODES:
        wait(lambda at=node: lab.fetch(at, url, **options)[2] == text, f"{url} at {node}")


def curl(lab, host, path, *flags):
    (authority := lab.root / "root.pem").write_text(lab.root_pem)
    way = ["--resolve", f"{host}:443:{lab.hosts.addresses['c']}", "--noproxy", "*"]
    argv = ["curl", "-s", "--cacert", authority, *way, *flags, f"https://{host}{path}"]
    return subprocess.run(argv, capture_output=True, check=False).stdout


@contextmanager
def load(lab, url):
    """Yields a count of each status and text, from a client of each node."""
    seen, done = Counter(), threading.Event()

    def client(node):
        while not done.wait(0.01):
            status, _, text = lab.fetch(node, url)
            seen[status, text] += 1

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client, node) for node in NODES]
        try:
            yield seen
        finally:
            done.set()
        for each in clients:
            each.result()


def test_until_routing_is_on_a_route_publishes_nothing_and_says_so(lab):
    assert "routing is off" in publish(lab, "early", "early", labelled("roost.route=early.test"))


def test_a_proxy_that_cannot_start_ends_the_command_with_the_cause(lab):
    flags = "--issuer", "cluster", "--image", f"{IMAGE}-missing"
    assert "Cannot get the image" in lab.roost("routing", "enable", *flags, exits=(1,))


def test_every_node_serves_it_with_one_certificate_and_the_clients_address(site):
    assert len({site.serial(node, "app.example.com") for node in NODES}) == 1
    for node in NODES:
        assert site.fetch(node, f"{SITE}/cgi-bin/echo")[2] == "/cgi-bin/echo 10.99.0.1"
    status, headers, _ = site.fetch("a", "http://app.example.com/a?b")
    assert (status, headers["Location"]) == (301, f"{SITE}/a?b")
    assert site.fetch("a", "http://other.example.com")[0] == 404


def test_a_real_client_speaks_http2_to_it(site):
    assert curl(site, "app.example.com", "/", "-w", " %{http_version}") == b"one 2"


WEBSOCKETS = """
import sys
from aiohttp import web
async def greet(request):
    await (socket := web.WebSocketResponse()).prepare(request)
    await socket.send_str("hello")
    return socket
(app := web.Application()).router.add_get("/", greet)
web.run_app(app, port=int(sys.argv[1]))
"""


@pytest.mark.needs(ETCD)
def test_websockets_and_grpc_pass(routed):
    (program := routed.root / "greet.py").write_text(WEBSOCKETS)
    url = "http://0.0.0.0:$NOMAD_PORT_p"
    scripts = {
        "ws": f"exec {sys.executable} {program} $NOMAD_PORT_p",
        "grpc": f"exec {ETCD} --listen-client-urls {url} --advertise-client-urls {url}",
    }
    for name, script in scripts.items():
        tags = [f"roost.route={name}.example.com{' -> h2c' * (name == 'grpc')}"]
        service = jobs.block("service", name=name, provider="nomad", port="p", tags=tags)
        network = jobs.block("network", jobs.block('port "p"'))
        routed.submit(jobs.job(name, network, service, script=script))
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = base64.b64encode(b"0" * 16).decode()
    wait(lambda: routed.fetch("a", "https://ws.example.com", headers=upgrade)[0] == 101, "a socket")

    (empty := routed.root / "empty.grpc").write_bytes(bytes(5))
    call = ("-i", "-H", "Content-Type: application/grpc", "--data-binary", f"@{empty}")
    asked = routed, "grpc.example.com", "/grpc.health.v1.Health/Check", *call
    wait(lambda: b"grpc-status: 0" in curl(*asked), "an answer of gRPC")


def test_a_private_name_is_signed_by_the_cluster_and_needed_no_restart(site):
    trust = ssl.create_default_context(cadata=site.roost("routing", "authority"))
    answers(site, "https://early.test", "early", trust=trust)
    assert len(site.get("/v1/job/early_web/allocations")) == 1


def test_a_changed_file_rolls_out_to_a_single_replica_with_no_failed_request(site):
    with load(site, SITE) as seen:
        wait(lambda: seen, "the first requests")
        publish(site, "two")
        wait(lambda: seen[200, "two"] > 10, "the new page")
    assert set(seen) == {(200, "one"), (200, "two")}


def test_traefiks_labels_work_as_they_are_and_stay_text(routed):
    note = '{{ env "PATH" }}} \\ "'
    users = "admin:{SHA}0DPiKuNIrrVmD8IUCuw1hQxNqZc="  # Its password is admin.
    compose = labelled(
        "traefik.enable=true",
        "traefik.http.routers.x.rule=Host(`old.example.com`,`b.test`) && PathPrefix(`/api`)",
        "traefik.http.routers.x.entrypoints=web",
        "traefik.http.routers.x.middlewares=all@docker",
        "traefik.http.routers.open.rule=Host(`open.test`)",
        "traefik.http.routers.open.middlewares=typo",
        "traefik.http.middlewares.all.chain.middlewares=strip,note,login",
        "traefik.http.middlewares.strip.stripprefix.prefixes=/v1,/api",
        f"traefik.http.middlewares.note.headers.customrequestheaders.X-Note={note}",
        f"traefik.http.middlewares.login.basicauth.users={users}",
        "traefik.http.middlewares.typo.basicauth.user=admin",
        "traefik.http.services.x.loadbalancer.server.port=8000",
        "traefik.http.services.x.loadbalancer.sticky=true",
        more=", networks: [inner]",
    )
    said = publish(routed, "old", "old", compose + "\nnetworks: {inner: {internal: true}}")
    assert 'the option "user" is not supported; did you mean "users"' in said
    login = {"Authorization": f"Basic {base64.b64encode(b'admin:admin').decode()}"}
    url = "http://old.example.com/api/cgi-bin/echo"
    answers(routed, url, f"/cgi-bin/echo 10.99.0.1 {note}", headers=login)
    assert "Set-Cookie" in routed.fetch("a", url, headers=login)[1]
    assert [routed.fetch("a", each)[0] for each in (url, "http://open.test")] == [401, 404]


def test_a_deploy_says_when_nothing_answers_at_the_routes_port(routed):
    said = publish(routed, "", "deaf", labelled("roost.route=deaf.test -> 9", "roost.canry=1"))
    assert "https://deaf.test leads to port 9, where nothing answers" in said, said
    assert said.count('means nothing to Roost; did you mean "roost.canary"') == 1


def test_a_host_name_is_refused_to_another_job_and_another_namespace(site):
    said = publish(site, "", "copy", exits=(1,))
    assert "job app_web has the same route" in said
    site.put("/v1/namespace/other", {"Name": "other"})
    said = publish(
        site, "", "thief", labelled("roost.route=app.example.com/a"), "-n", "other", exits=(1,)
    )
    assert 'the name "app.example.com" belongs to the namespace "default"' in said


OWN_PROXY = """
services:
  proxy:
    image: REGISTRY/traefik:3
    command: [--entrypoints.web.address=:80, --providers.PROVIDER.exposedbydefault=false, MORE]
    ports: ["PORT:80"]
    volumes: ["/var/run/docker.sock:/var/run/docker.sock:ro"]
    secrets: [key]
    deploy: {update_config: {monitor: 1s}}
  web:
    image: IMAGE
    command: httpd -f -p 8000 -h /
    init: true
    networks: [back, default]
    deploy:
      replicas: COUNT
      update_config: {monitor: 1s}
      labels:
        - traefik.enable=true
        - traefik.http.routers.web.rule=Host(`inner.test`)
        - traefik.http.routers.web.middlewares=strip@PROVIDER
        - traefik.http.middlewares.strip.stripprefix.prefixes=/v1
        - traefik.http.services.web.loadbalancer.server.port=8000
networks: {back: {}}
secrets: {key: {environment: PATH}}
"""


@pytest.mark.parametrize(("provider", "port"), [("docker", 8081), ("swarm", 8082)])
def test_a_stacks_own_traefik_reads_its_namespace_from_the_docker_socket(routed, provider, port):
    def deploy(count):
        more = f"--providers.{provider}.{'refreshSeconds=1' if provider == 'swarm' else 'watch'}"
        text = OWN_PROXY.replace("PROVIDER", provider).replace("MORE", more)
        text = text.replace("PORT", str(port)).replace("COUNT", str(count))
        return routed.deploy(provider, text, "-n", provider)

    def status(host="inner.test"):
        with closing(HTTPConnection(routed.hosts.addresses["a"], port)) as connection:
            connection.request("GET", "/v1/release", headers={"Host": host})
            return connection.getresponse().status

    routed.put(f"/v1/namespace/{provider}", {"Name": provider})
    assert "the namespace's own proxy" in deploy(1)
    wait(lambda: status() == 200, "its route")
    assert (status("old.example.com"), routed.fetch("a", "http://inner.test")[0]) == (404, 404)
    routed.roost("stack", "exec", "-n", provider, provider, "proxy", "cat", "/run/secrets/key")

    [proxy] = routed.get(f"/v1/job/{provider}_proxy/allocations?namespace={provider}")
    routed.nodes[proxy["NodeName"]].kill()
    routed.nodes[proxy["NodeName"]].start()
    deploy(0)
    wait(lambda: status() == 404, "its route to go")


def test_no_policy_reaches_the_proxy(routed):
    rules = 'namespace "*" { policy = "write" capabilities = ["alloc-exec", "read-fs"] }'
    routed.put("/v1/acl/policy/all", {"Name": "all", "Rules": rules})
    token = routed.put("/v1/acl/token", {"Type": "client", "Policies": ["all"]})["SecretID"]
    [proxy, *_] = routed.get("/v1/allocations?namespace=roost.system")
    for path in (f"/v1/client/fs/ls/{proxy['ID']}", "/internal/certificate/app.example.com"):
        assert ask(routed, "GET", path, headers={"X-Nomad-Token": token}).status == 403


def test_a_canary_of_a_job_file_takes_its_share(routed):
    def release(text):
        script = f"echo {text} > local/index.html; exec busybox httpd -f -p $NOMAD_PORT_p -h local"
        tags = ["traefik.http.routers.j.rule=Host(`${NOMAD_JOB_NAME}.test`)", "roost.canary=20%"]
        blocks = (
            jobs.block("network", jobs.block('port "p"')),
            jobs.block("service", name="job", provider="nomad", port="p", tags=tags),
            jobs.update(canary=1, min_healthy_time="500ms"),
        )
        routed.submit(jobs.job("job", *blocks, script=script))

    def pages():
        return Counter(routed.fetch("a", "http://job.test")[2] for _ in range(50))

    release("stable")
    jobs.deployment(routed, "job", 0)
    release("canary")
    wait(lambda: pages() == {"stable": 40, "canary": 10}, "a fifth of the requests")
    with load(routed, "http://job.test") as seen:
        path = f"/v1/deployment/promote/{routed.get('/v1/job/job/deployment')['ID']}"
        wait(lambda: routed.put(path, {"All": True}), "its promotion")
        wait(lambda: len(routed.running("job")) == 1, "the old replica's end")
    assert {status for status, _ in seen} == {200}


def test_why_says_when_a_name_leads_elsewhere_and_asking_again_mends_it(routed):
    routed.point("lost.example.com", "10.99.0.1")
    said = publish(routed, "lost", "lost", labelled("roost.route=lost.example.com -> 8000"))
    assert "https://lost.example.com has no certificate" in said
    why = " ".join(routed.roost("why", "lost_web").split())
    assert "does not lead to this cluster's port 80" in why
    assert "The next try is in" in why

    routed.point("lost.example.com", routed.hosts.addresses["c"])
    routed.roost("routing", "enable")
    answers(routed, "https://lost.example.com", "lost")


def test_an_own_certificate_takes_the_place_of_an_ordered_one(routed):
    now, file = datetime.now(UTC), routed.root / "own.pem"
    authority = x509.new_authority("own", now)
    own = x509.issue(authority, ["*.own.example.com"], now, timedelta(days=30))
    file.write_bytes(key_pem(own.key) + x509.certificates_pem(own.chain))
    routed.roost("routing", "certificate", "add", str(file), str(file))
    publish(routed, "own", "own", labelled("roost.route=a.own.example.com"))
    trust = ssl.create_default_context(cadata=x509.certificates_pem(authority.chain).decode())
    answers(routed, "https://a.own.example.com", "own", trust=trust)
    assert "a.own" not in routed.roost("routing", "certificate", "list")


def test_a_certificate_without_names_is_refused(routed):
    bare, file = x509.new_authority("bare", datetime.now(UTC)), routed.root / "bare.pem"
    file.write_bytes(key_pem(bare.key) + x509.certificates_pem(bare.chain))
    said = routed.roost("routing", "certificate", "add", str(file), str(file), exits=(1,))
    assert "names no host in a subjectAltName" in said


def test_a_certificate_is_renewed_before_it_expires(site):
    first = site.serial("a", "app.example.com")
    with load(site, SITE) as seen:
        wait(lambda: site.serial("a", "app.example.com") != first, "a new certificate", 90)
    assert {status for status, _ in seen} == {200}


def test_traffic_flows_while_the_server_and_an_agent_are_away(site):
    page = site.fetch("a", SITE)[2]
    site.server.kill()
    site.nodes["a"].kill()
    try:
        assert [site.fetch(node, SITE)[2] for node in NODES] == [page] * 3
    finally:
        site.server.start()
        site.nodes["a"].start()
        site.wait_for_leader()


def test_turning_it_off_takes_the_keys_from_the_nodes(site):
    site.roost("routing", "disable")
    wait(lambda: not list(site.root.glob("*/data/router")), "the proxies' files to go")
