import signal
import socket

import pytest

from roost.model.job import Disconnect
from roost.model.messages import Heartbeat, Resync, Servers
from roost.model.record import SECOND
from tests.node.samples import alive, lines, shell_job, until
from tests.node.scripted_server import scripted_server
from tests.runner.bench import with_group


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"token": "wrong"}, "refused this node's token"),
        ({"token": "two\nlines"}, "control character"),
        ({"server": "ftp://x"}, "is not like http://HOST:PORT"),
        ({"advertise": "here"}, "--advertise needs the IP address"),
    ],
)
def test_a_wrong_setting_ends_a_first_start_with_one_sentence(agent, settings, words):
    agent.launch(**settings)
    assert agent.process.wait(20) == 1
    [sentence] = agent.log.splitlines()
    assert words in sentence


def test_an_unreachable_server_is_named_and_the_agent_waits(agent):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        agent.launch(server=url)
        until(lambda: f"cannot reach the server at {url}: Connection refused" in agent.log)
        agent.stop()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("token", "this node's token"),
        ("refusal", "node: changed"),
        ("cluster_id", "cluster changed"),
    ],
)
def test_a_server_that_turns_the_node_away_is_logged_once_and_stops_no_task(
    agent, server, setting, words
):
    agent.start()
    server.assign(shell_job())
    before = server.sees("running")
    right, dials = getattr(server, setting), server.dials
    setattr(server, setting, "changed")
    server.hang_up()
    until(lambda: server.dials >= dials + 2)
    server.reports.clear()
    setattr(server, setting, right)
    assert server.sees("running") == before
    assert agent.log.count(words) == 1


def test_a_node_heartbeats_and_asks_for_everything_after_a_gap(agent, server):
    agent.start()
    until(lambda: server.heard.count(Heartbeat()) >= 2)
    server.skip_a_message()
    server.assign(shell_job())
    server.sees("running")
    assert server.heard.count(Resync()) == 1


@pytest.mark.parametrize("frozen", ["agent", "server"])
def test_stop_on_client_after_spares_a_task_until_one_side_freezes(agent, server, frozen):
    job, limit = (
        shell_job("echo $$ > local/pid; exec sleep 60"),
        Disconnect(stop_on_client_after_ns=3 * SECOND),
    )
    agent.start()
    server.assign(with_group(job, disconnect=limit))
    [pid] = until(lambda: lines(agent.data_dir / "alloc/a/main/local/pid"))
    beats = server.heard.count(Heartbeat())
    until(lambda: server.heard.count(Heartbeat()) > beats + 70)  # Which outlasts the limit.
    assert alive(pid)
    if frozen == "agent":
        agent.process.send_signal(signal.SIGSTOP)
        until(lambda: not alive(pid))
        agent.process.send_signal(signal.SIGCONT)
    else:
        with server.frozen():
            until(lambda: not alive(pid))
    assert server.sees("lost").failures == 0


def test_a_node_notices_a_frozen_server_and_dials_again(agent, server):
    agent.start()
    with server.frozen():
        until(lambda: "has stopped answering" in agent.log)
    until(lambda: len(server.hellos) == 2)


def test_a_restarted_node_passes_a_frozen_server_and_a_stranger_for_one_that_it_learned(
    agent, server
):
    with scripted_server() as stranger, scripted_server() as other:
        stranger.cluster_id = "another"
        agent.start()
        server.send(Servers((server.url, stranger.url, other.url)))
        job = shell_job()
        server.assign(job)
        other.assign(job)
        before = server.sees("running")
        agent.kill()
        with server.frozen():
            agent.launch()
            assert other.sees("running") == before
            other.hang_up()
            until(lambda: len(other.hellos) == 2)
            assert stranger.dials == 1
