import base64

import pytest
from msgspec.structs import replace

from roost.model.job import Check, RestartPolicy, Service
from roost.model.job.files import Artifact, ChangeScript, DispatchPayload, Template, Wait
from roost.model.record import MILLISECOND, SECOND
from tests.node.samples import FOREVER, lines, shell_job, until

LISTEN = "while :; do sleep 0.05; done"


def colour(**settings):
    data = '{{ with nomadVar "nomad/jobs/web" }}COLOUR={{ .colour }}{{ end }}'
    wait = Wait(min_ns=0, max_ns=0)
    return (Template(data=data, destination="local/c", splay_ns=0, wait=wait, **settings),)


def events(server):
    report = server.reports.get("a")
    return {each.type: each.message for each in report.tasks["main"].events} if report else {}


@pytest.fixture
def journal(agent, tmp_path):
    agent.start()
    return tmp_path / "journal"


def test_a_task_that_waits_for_a_variable_says_so_and_stops_at_once(journal, server):
    job = shell_job(f"touch {journal}", templates=colour())
    server.assign(job)
    assert "nomad/jobs/web" in until(lambda: events(server).get("Template"))
    server.assign(job, order="stop")
    server.sees("complete")
    assert not journal.exists()


def test_a_template_error_fails_the_task_with_its_line(journal, server):
    broken = Template(data='\n{{ "x" | parseInt }}', destination="local/c")
    server.assign(shell_job(templates=(broken,), attempts=3))
    assert server.sees("failed").restarts == 0
    assert "line 2" in events(server)["Setup Failure"]


def test_a_change_while_the_agent_was_away_restarts_the_task(agent, journal, server):
    server.set_variable(colour="red")
    server.assign(shell_job(f"echo $COLOUR >> {journal}; {FOREVER}", templates=colour(env=True)))
    until(lambda: lines(journal))
    agent.kill()
    server.set_variable(colour="blue")
    agent.start()
    until(lambda: lines(journal) == ["red", "blue"])
    assert server.sees("running").failures == 0


def test_a_change_can_signal_the_task(journal, server):
    server.set_variable(colour="red")
    script = f"trap 'cat local/c > {journal}' HUP; echo up > {journal}; {LISTEN}"
    server.assign(shell_job(script, templates=colour(change_mode="signal", change_signal="sighup")))
    until(lambda: lines(journal))
    server.set_variable(colour="blue")
    until(lambda: lines(journal) == ["COLOUR=blue"])


def test_a_change_script_that_fails_can_fail_the_task(journal, server):
    server.set_variable(colour="red")
    args = ("-c", f"cat local/c > {journal}; exit 4")
    script = ChangeScript(command="/bin/sh", args=args, fail_on_error=True)
    server.assign(shell_job(templates=colour(change_mode="script", change_script=script)))
    server.sees("running")
    server.set_variable(colour="blue")
    server.sees("failed")
    assert lines(journal) == ["COLOUR=blue"]
    assert "exited with 4" in events(server)["Task hook failed"]


@pytest.mark.parametrize(("anew", "second"), [(False, "edited"), (True, "rendered")])
def test_a_restart_renders_templates_anew_only_if_asked_to(journal, server, anew, second):
    restart = RestartPolicy(attempts=1, delay_ns=MILLISECOND, render_templates=anew)
    template = Template(data="rendered\n", destination="local/c")
    script = f"cat local/c >> {journal}; echo edited > local/c"
    server.assign(shell_job(script, templates=(template,), restart=restart))
    server.sees("failed")
    assert lines(journal) == ["rendered", second]


def test_a_task_whose_artifact_is_missing_fails_without_a_restart(journal, server):
    server.assign(shell_job(artifacts=(Artifact(source=f"{server.url}/missing"),), attempts=1))
    assert server.sees("failed").restarts == 0
    assert "404" in events(server)["Failed Artifact Download"]
    assert "Started" not in events(server)


def test_a_dispatched_task_finds_its_payload_its_parent_and_its_meta(journal, server):
    script = f"echo $(cat local/in/put) $NOMAD_JOB_PARENT_ID $NOMAD_META_size > {journal}"
    job = shell_job(script, "batch", dispatch_payload=DispatchPayload(file="in/put"))
    payload = base64.b64encode(b"hello").decode()
    server.assign(replace(job, dispatched=True, payload=payload, parent_id="p", meta={"size": "3"}))
    server.sees("complete")
    assert lines(journal) == ["hello p 3"]


def test_a_service_is_filled_in_and_healthy_once_its_script_passes(journal, server):
    args = ("-c", f"echo ${{NOMAD_TASK_NAME}} > {journal}; [ -e {journal}.gate ] || exit 2")
    times = {"interval_ns": 50 * MILLISECOND, "timeout_ns": 20 * SECOND}
    check = Check(type="script", command="/bin/sh", args=args, **times)
    service = Service(name="${NOMAD_JOB_ID}-x", tags=("${node.datacenter}",), checks=(check,))
    server.assign(shell_job(services=(service,)))
    until(lambda: lines(journal) == ["main"])
    [listed] = until(lambda: server.reports["a"].services)
    assert (listed.name, listed.tags, listed.address) == ("web-x", ("dc1",), "127.0.0.1")
    assert not listed.healthy
    journal.with_suffix(".gate").touch()
    until(lambda: server.reports["a"].services[0].healthy)
