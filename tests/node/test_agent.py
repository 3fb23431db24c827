import os
import resource
import signal
import subprocess

import psutil
import pytest
from msgspec.structs import replace

from roost.model.job.network import Network
from tests.node.samples import FOREVER, alive, lines, shell_job, until
from tests.node.scripted_server import TOKEN


def run(server, tmp_path, script=FOREVER, **settings):
    """Starts a task that notes each of its pids, and returns the first."""
    server.assign(shell_job(f"echo $$ >> {tmp_path}/pids; {script}", **settings))
    server.sees("running")
    return int(until(lambda: lines(tmp_path / "pids"))[0])


def test_a_node_describes_itself_and_keeps_its_id(agent):
    first = agent.start(name="n1", cpu_mhz=1234, memory_mb=512, meta={"rack": "r1"}).fingerprint
    assert (first.name, first.address, first.meta) == ("n1", "127.0.0.1", {"rack": "r1"})
    assert (first.capacity.cpu_mhz, first.capacity.memory_mb) == (1234, 512)
    assert (first.lookup("attr.kernel.name"), first.lookup("attr.driver.raw_exec")) == (
        "linux",
        "1",
    )
    agent.stop()
    assert agent.keeper is None
    second = agent.start(enable_raw_exec=False, advertise="192.0.2.7").fingerprint
    assert (second.id, second.lookup("attr.unique.network.ip-address")) == (first.id, "192.0.2.7")
    assert not second.drivers["raw_exec"].detected
    assert "--enable-raw-exec" in second.drivers["raw_exec"].description


def test_a_task_runs_stops_and_has_its_files_deleted_when_forgotten(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path)
    folder = agent.data_dir / "alloc" / "a"
    assert psutil.Process(pid).cwd() == str(folder / "main")
    assert TOKEN not in str(psutil.Process(pid).environ()) + str(agent.keeper.environ())
    server.assign(shell_job(), order="stop")
    terminated = server.sees("complete").events[-2]
    assert (terminated.exit_code, terminated.signal, alive(pid)) == (130, signal.SIGINT, False)
    assert folder.exists()
    server.forget()
    until(lambda: not folder.exists() and not list((agent.data_dir / "trash").iterdir()))


def test_a_killed_agent_restarts_no_task_and_loses_no_exit(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path, f"until [ -e {tmp_path}/gate ]; do sleep 0.01; done; exit 7")
    agent.kill()
    server.reports.clear()
    agent.start()
    assert server.sees("running").restarts == 0
    agent.kill()
    (tmp_path / "gate").touch()
    until(lambda: not alive(pid))
    agent.start()
    assert server.sees("failed").events[-2].exit_code == 7
    assert lines(tmp_path / "pids") == [str(pid)]


def test_a_killed_keeper_is_replaced_and_its_task_can_still_be_stopped(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path)
    agent.keeper.kill()
    server.assign(shell_job(), order="stop")
    assert server.sees("complete").restarts == 0
    assert (alive(pid), lines(tmp_path / "pids")) == (False, [str(pid)])


def test_an_agent_that_exits_leaves_its_tasks_running(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path)
    agent.stop()
    assert alive(pid)


def test_tasks_stopped_with_the_agent_come_back_with_it(agent, server, tmp_path):
    agent.start(stop_tasks_on_exit=True)
    pid = run(server, tmp_path, attempts=0)
    agent.stop()
    assert (alive(pid), agent.keeper) == (False, None)
    agent.start()
    assert alive(until(lambda: lines(tmp_path / "pids")[1:])[0])


def test_tasks_come_back_after_a_power_cut(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path, attempts=0)
    agent.kill()
    agent.keeper.kill()
    os.kill(pid, signal.SIGKILL)
    [record] = (agent.data_dir / "keeper" / "runs").glob("*.json")
    record.write_text(record.read_text().replace('"boot_id": "', '"boot_id": "earlier-'))
    agent.start()
    assert alive(until(lambda: lines(tmp_path / "pids")[1:])[0])
    assert not server.sees("running").failed


def test_a_missing_program_fails_the_task_by_name(agent, server):
    agent.start()
    server.assign(shell_job(config={"command": "/bin/nonesuch"}, attempts=2))
    state = server.sees("failed")
    assert (state.events[2].type, state.restarts) == ("Driver Failure", 0)
    assert "/bin/nonesuch" in state.events[2].message


def test_while_the_store_takes_no_writes_tasks_stop_and_none_starts(agent, server, tmp_path):
    agent.start()
    pid = run(server, tmp_path)
    limits = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    server.assign(shell_job(), order="stop")
    server.sees("complete")
    server.assign(shell_job(), id="b")
    assert "cannot store" in server.sees("failed", "b").events[2].message
    assert (alive(pid), agent.log.count("cannot store")) == (False, 1)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, limits)
    server.assign(shell_job(), id="c")
    server.sees("running", "c")


@pytest.mark.needs_root("nft")
def test_an_agent_that_stops_its_tasks_on_exit_takes_its_network_along(server, agent):
    def kernel():
        return subprocess.check_output("ip -o link; nft list ruleset", shell=True)

    before, job = kernel(), shell_job()
    group = replace(job.groups[0], networks=(Network(mode="bridge"),))
    agent.start(stop_tasks_on_exit=True)
    assert kernel() == before
    server.assign(replace(job, groups=(group,)))
    server.sees("running")
    assert kernel() != before
    agent.stop()
    assert kernel() == before
    agent.start(stop_tasks_on_exit=True)
    until(lambda: server.sees("running").restarts == 1)
    agent.stop()
