"""What a task can count on: its environment, files, neighbours, signals, logs and checks."""

import functools
import hashlib
import http.server
import tarfile
import threading
import time
from pathlib import Path

import pytest

from tests.conformance.cluster import holds, wait
from tests.conformance.everyday import (
    HTTP_PORT,
    LISTEN,
    QUICK_RESTART,
    WEB,
    address,
    alive,
    cat,
    check,
    ended,
    fetch,
    lines,
    prints,
    service,
    start,
    stdout,
    task,
    task_state,
    template,
)
from tests.conformance.jobs import (
    FOREVER,
    NO_RESCHEDULE,
    NO_RESTART,
    block,
    deployment,
    healthy,
    job,
    runs,
    status,
    update,
)

pytestmark = pytest.mark.needs_nomad

SETTING = '{{ with nomadVar "nomad/jobs/JOB" }}COLOUR={{ .colour }}{{ end }}'


@pytest.fixture
def downloads(tmp_path):
    """A file server on loopback that holds tool.tar.gz: its URL and its checksum."""
    (tmp_path / "tool").write_text("#!/bin/sh\necho downloaded\n")
    (tmp_path / "tool").chmod(0o755)
    with tarfile.open(tmp_path / "tool.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "tool", "bin/tool")
    digest = hashlib.sha256((tmp_path / "tool.tar.gz").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/tool.tar.gz", f"sha256:{digest}"
        server.shutdown()


def set_colour(cluster, name, colour):
    cluster.put(f"/v1/var/nomad/jobs/{name}", {"Items": {"colour": colour}})


def registered(cluster, name):
    return cluster.get(f"/v1/service/{name}")


def test_the_environment_tells_a_task_who_and_where_it_is(one_node):
    meta = block("meta", owner="ops")
    hcl = job("whoami", HTTP_PORT, meta, cpu=30, memory=48, script=f"env; echo END; {FOREVER}")
    allocation = start(one_node, "whoami", hcl)
    printed = prints(one_node, allocation, "\nEND\n").splitlines()
    env = dict(line.split("=", 1) for line in printed if "=" in line)
    host, port = address(one_node, allocation).split(":")
    expected = {
        "NOMAD_ALLOC_ID": allocation["ID"],
        "NOMAD_SHORT_ALLOC_ID": allocation["ID"][:8],
        "NOMAD_ALLOC_NAME": "whoami.g[0]",
        "NOMAD_ALLOC_INDEX": "0",
        "NOMAD_JOB_ID": "whoami",
        "NOMAD_JOB_NAME": "whoami",
        "NOMAD_GROUP_NAME": "g",
        "NOMAD_TASK_NAME": "main",
        "NOMAD_NAMESPACE": "default",
        "NOMAD_REGION": "global",
        "NOMAD_DC": "dc1",
        "NOMAD_CPU_LIMIT": "30",
        "NOMAD_MEMORY_LIMIT": "48",
        "NOMAD_META_owner": "ops",
        "NOMAD_IP_http": host,
        "NOMAD_PORT_http": port,
        "NOMAD_HOST_PORT_http": port,
        "NOMAD_ADDR_http": f"{host}:{port}",
    }
    assert {key: env.get(key) for key in expected} == expected
    assert Path(env["NOMAD_ALLOC_DIR"], "data").is_dir()
    assert Path(env["PWD"], "local").samefile(env["NOMAD_TASK_DIR"])
    assert Path(env["PWD"], "secrets").samefile(env["NOMAD_SECRETS_DIR"])


def test_node_and_task_values_are_interpolated_in_args_env_and_service_tags(one_node):
    script = "echo '${node.unique.name} ${attr.kernel.name} ${NOMAD_PORT_http}' $RELEASE; "
    tagged = service("interpolated", tags=["copy-${NOMAD_ALLOC_INDEX}"])
    hcl = job("filled", HTTP_PORT, tagged, script=script + FOREVER, release="${node.datacenter}")
    allocation = start(one_node, "filled", hcl)
    port = address(one_node, allocation).split(":")[1]
    assert prints(one_node, allocation, "\n").split() == ["n1", "linux", port, "dc1"]
    assert wait(lambda: registered(one_node, "interpolated"), "a service")[0]["Tags"] == ["copy-0"]


def test_a_template_is_rendered_before_the_task_starts(one_node):
    data = (
        "#!/bin/sh\n"
        'echo {{ env "NOMAD_JOB_NAME" | toUpper }} {{ env "node.unique.name" }}'
        ' {{ or (env "UNSET") "fallback" }} {{ env "RELEASE" | parseInt | add 1 }}\n'
        '{{- range "a,b" | split "," }} item-{{ . }}{{ end }}\n'
    )
    rendered = template(data, "local/run.sh", perms="755")
    hcl = job("drawn", script=f"local/run.sh; {FOREVER}", task=rendered)
    allocation = start(one_node, "drawn", hcl)
    assert prints(one_node, allocation, "\n") == "DRAWN n1 fallback 2 item-a item-b\n"


def test_a_variable_reaches_the_environment_and_its_change_restarts_the_task(one_node):
    setting = template(SETTING.replace("JOB", "tinted"), "secrets/env", env=True)
    one_node.submit(job("tinted", script=f"echo $COLOUR; {FOREVER}", task=setting))
    [allocation] = wait(lambda: one_node.allocations("tinted"), "an allocation")
    holds(lambda: status(one_node, allocation) == "pending", "it waits for the variable", 2)
    set_colour(one_node, "tinted", "red")
    prints(one_node, allocation, "red")
    set_colour(one_node, "tinted", "blue")
    assert prints(one_node, allocation, "blue").split() == ["red", "blue"]
    assert len(one_node.allocations("tinted")) == 1


def test_a_changed_template_can_signal_the_task_instead_of_restarting_it(one_node):
    set_colour(one_node, "reloads", "red")
    data = SETTING.replace("JOB", "reloads") + "\n"
    setting = template(data, change_mode="signal", change_signal="SIGHUP")
    script = f"trap 'cat local/rendered' HUP; cat local/rendered; {LISTEN}"
    allocation = start(one_node, "reloads", job("reloads", script=script, task=setting))
    prints(one_node, allocation, "listening")
    set_colour(one_node, "reloads", "blue")
    printed = prints(one_node, allocation, "blue")
    assert printed.split() == ["COLOUR=red", "listening", "COLOUR=blue"]
    assert task_state(one_node, allocation)["Restarts"] == 0


def test_a_template_follows_the_addresses_of_another_jobs_service(one_node):
    data = '{{ range nomadService "backend" }}{{ .Address }}:{{ .Port }}\n{{ end }}'
    front = start(one_node, "front", job("front", task=template(data, change_mode="noop")))
    assert cat(one_node, front, "main/local/rendered") == ""
    for count in (2, 1):
        one_node.submit(job("back", HTTP_PORT, service("backend"), update(), count=count))
        expected = sorted(address(one_node, a) for a in runs(one_node, "back", count))
        wait(
            lambda e=expected: sorted(cat(one_node, front, "main/local/rendered").split()) == e,
            f"the file to list {expected}",
        )
    assert task_state(one_node, front)["Restarts"] == 0


def test_an_artifact_is_unpacked_for_the_task_only_if_its_checksum_matches(one_node, downloads):
    url, checksum = downloads
    for name, expected in (("intact", checksum), ("corrupt", "sha256:" + "0" * 64)):
        artifact = block("artifact", block("options", checksum=expected), source=url)
        once = (NO_RESTART, NO_RESCHEDULE)
        one_node.submit(job(name, *once, type="batch", script="local/bin/tool", task=artifact))
    assert prints(one_node, ended(one_node, "intact"), "\n") == "downloaded\n"
    refused = ended(one_node, "corrupt", "failed")
    assert "checksum" in one_node.nomad("alloc", "status", refused["ID"]).lower()
    assert "Started" not in [event["Type"] for event in task_state(one_node, refused)["Events"]]


def test_prestart_sidecar_and_poststop_tasks_run_in_order_around_the_main_task(one_node, tmp_path):
    journal = tmp_path / "journal"

    def hook(name, when, script, sidecar=False):
        return task(name, block("lifecycle", hook=when, sidecar=sidecar), script=script)

    def notes_its_end(name):
        return f"trap 'echo {name} >> {journal}; exit' INT TERM; {LISTEN}"

    hooks = (
        hook("init", "prestart", "sleep 1; echo prepared > $NOMAD_ALLOC_DIR/data/note"),
        hook("proxy", "prestart", notes_its_end("proxy-ends"), sidecar=True),
        hook("cleanup", "poststop", f"echo cleanup >> {journal}"),
    )
    main = f"cat $NOMAD_ALLOC_DIR/data/note >> {journal}; {notes_its_end('main-ends')}"
    allocation = start(one_node, "staged", job("staged", *hooks, script=main))
    prints(one_node, allocation, "listening")
    assert lines(journal) == ["prepared"]
    assert task_state(one_node, allocation, "proxy")["State"] == "running"
    one_node.delete("/v1/job/staged")
    wait(lambda: "cleanup" in lines(journal), "the poststop task")
    assert lines(journal) == ["prepared", "main-ends", "proxy-ends", "cleanup"]


def test_the_main_task_never_starts_if_a_prestart_task_fails(one_node, tmp_path):
    migrate = task("migrate", block("lifecycle", hook="prestart"), script="exit 3")
    script = f"touch {tmp_path}/started; {FOREVER}"
    one_node.submit(job("unready", migrate, NO_RESTART, NO_RESCHEDULE, script=script))
    allocation = ended(one_node, "unready", "failed")
    assert task_state(one_node, allocation, "migrate")["Failed"]
    assert not (tmp_path / "started").exists()


def test_when_the_leader_finishes_the_other_tasks_are_stopped(one_node, tmp_path):
    pid = tmp_path / "pid"
    leader = task("work", script=f"until [ -s {pid} ]; do sleep 0.1; done", leader=True)
    one_node.submit(job("led", leader, type="batch", script=f"echo $$ > {pid}; {FOREVER}"))
    allocation = ended(one_node, "led")
    assert not task_state(one_node, allocation)["Failed"]
    assert not alive(lines(pid)[0])


def test_a_task_gets_its_kill_signal_and_is_killed_only_after_kill_timeout(one_node):
    script = f"echo $$; trap 'echo asked' USR1; {LISTEN}"
    hcl = job("stubborn", script=script, kill_timeout="3s", task='kill_signal = "SIGUSR1"')
    allocation = start(one_node, "stubborn", hcl)
    pid = prints(one_node, allocation, "listening").split()[0]
    asked = time.monotonic()
    one_node.delete("/v1/job/stubborn")
    wait(lambda: not alive(pid), "the process to be killed", 20)
    assert time.monotonic() - asked >= 3
    assert "asked" in stdout(one_node, allocation)


def test_with_shutdown_delay_a_server_leaves_the_catalogue_before_it_stops_answering(one_node):
    hcl = job("polite", HTTP_PORT, service("polite"), 'shutdown_delay = "5s"', script=WEB)
    allocation = start(one_node, "polite", hcl)
    url = f"http://{address(one_node, allocation)}/"
    wait(lambda: fetch(url) and registered(one_node, "polite"), "the service")
    one_node.delete("/v1/job/polite")
    wait(lambda: not registered(one_node, "polite"), "the service to leave the catalogue")
    holds(lambda: fetch(url), "it still answers", 2)
    assert ended(one_node, "polite")["ID"] == allocation["ID"]


def test_logs_rotate_and_only_the_newest_files_are_kept(one_node):
    script = f"seq 1000000; {FOREVER}"  # 6.9 MB
    hcl = job("chatty", script=script, task=block("logs", max_files=2, max_file_size=1))
    allocation = start(one_node, "chatty", hcl)

    def sizes():
        files = one_node.get(f"/v1/client/fs/ls/{allocation['ID']}?path=alloc/logs")
        return [each["Size"] for each in files if each["Name"].startswith("main.stdout.")]

    prints(one_node, allocation, "\n1000000\n")
    wait(lambda: len(sizes()) == 2, "two files to be left")
    assert max(sizes()) <= 2**20
    kept = stdout(one_node, allocation).split()[1:]
    assert len(kept) > 100000
    assert [int(n) for n in kept] == list(range(int(kept[0]), 1000001))


@pytest.mark.parametrize("kind", ["http", "tcp"])
def test_a_deployment_succeeds_only_once_the_check_passes(one_node, tmp_path, kind):
    name, gate = f"gated-{kind}", tmp_path / "gate"
    if kind == "http":  # listens at once, but answers 404 until the gate exists
        probe, script = check("http", path="/ready"), f"ln -s {gate} local/ready; {WEB}"
    else:
        probe, script = check("tcp"), f"until [ -e {gate} ]; do sleep 0.1; done; {WEB}"
    hcl = job(name, HTTP_PORT, service(name, probe), update(health_check="checks"), script=script)
    allocation = start(one_node, name, hcl)

    def results():
        found = one_node.get(f"/v1/client/allocation/{allocation['ID']}/checks")
        return [each["Status"] for each in found.values()]

    wait(lambda: results() == ["failure"], "the check to fail")
    holds(lambda: not healthy(one_node.running(name)[0]), "it is not healthy", 2)
    gate.touch()
    deployment(one_node, name, 0, "successful", HealthyAllocs=1)
    assert results() == ["success"]
    assert "success" in one_node.nomad("alloc", "checks", allocation["ID"])
    assert address(one_node, allocation) in one_node.nomad("service", "info", name)


def test_check_restart_restarts_a_server_that_has_gone_bad(one_node, tmp_path):
    well, pids = tmp_path / "well", tmp_path / "pids"
    probe = check("http", block("check_restart", limit=2, grace="5s"), path="/well")
    script = f"echo $$ >> {pids}; touch {well}; ln -sf {well} local/well; {WEB}"
    blocks = (HTTP_PORT, QUICK_RESTART, update(health_check="checks"))
    hcl = job("ailing", *blocks, script=script, task=service("ailing", probe))
    allocation = start(one_node, "ailing", hcl)
    deployment(one_node, "ailing", 0)
    [first] = lines(pids)
    well.unlink()
    wait(lambda: len(lines(pids)) == 2, "a second process")
    assert not alive(first)
    page = wait(lambda: fetch(f"http://{address(one_node, allocation)}/"), "the front page")
    assert page.strip() == allocation["ID"]
