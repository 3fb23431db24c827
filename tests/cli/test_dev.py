import signal
import socket
import subprocess

import pytest

from tests.conformance.cluster import NOMAD, processes_in, wait
from tests.conformance.everyday import alive, lines
from tests.conformance.jobs import FOREVER, NO_RESCHEDULE, NO_RESTART, job, update

DEV = ("dev", "--bind", "127.0.0.1:0")
READY = "Press Ctrl-C"


@pytest.fixture
def pids(tmp_path):
    """The job in job.hcl notes its process here."""
    script = f"echo $$ >> {tmp_path}/pids; {FOREVER}"
    (tmp_path / "job.hcl").write_text(job("app", update(), script=script))
    return tmp_path / "pids"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_its_tasks_and_leaves_nothing_behind(terminal, tmp_path, pids, stop):
    with terminal.background(*DEV, "job.hcl") as dev:
        dev.prints(READY)
        assert "app" in terminal("job", "status").out
        assert alive(*lines(pids))
        dev.process.send_signal(stop)
        dev.exits(0)
    assert not alive(*lines(pids))
    assert not list(terminal.temporary.iterdir())
    assert not list((tmp_path / "state").rglob("*.json"))
    wait(lambda: not processes_in(terminal.temporary), "the keeper to end", 5)


def test_ctrl_c_does_not_wait_for_the_job_to_be_healthy(terminal, tmp_path):
    (tmp_path / "job.hcl").write_text(job("slow", update(min_healthy_time="4m")))
    with terminal.background(*DEV, "job.hcl") as dev:
        dev.prints("1 running")
        dev.process.send_signal(signal.SIGINT)
        dev.exits(0)
    wait(lambda: not processes_in(terminal.temporary), "the task to end", 5)


@pytest.mark.needs_nomad
def test_the_line_that_it_prints_is_all_that_nomad_needs(terminal):
    with terminal.background(*DEV) as dev:
        export = dev.prints("export .*\n")[0]
        command = ["sh", "-c", f"{export} {NOMAD} node status"]
        assert "ready" in subprocess.check_output(command, env=terminal.env, text=True)


def test_a_data_folder_brings_its_jobs_back(terminal, pids):
    with terminal.background(*DEV, "--data-dir", "tmp/data", "job.hcl") as dev:
        dev.prints(READY)
    with terminal.background(*DEV, "--data-dir", "tmp/data") as dev:
        dev.prints(READY)
        wait(lambda: [alive(pid) for pid in lines(pids)] == [False, True], "the task to be back")


def test_the_cluster_outlives_a_failed_job_to_be_looked_at(terminal, tmp_path):
    hcl = job("bad", NO_RESTART, NO_RESCHEDULE, type="batch", script="echo why; exit 1")
    (tmp_path / "job.hcl").write_text(hcl)
    with terminal.background(*DEV, "job.hcl") as dev:
        dev.prints(READY)
        assert 'Job "bad" failed' in dev.printed
        assert terminal("alloc", "logs", "--job", "bad").out == "why\n"


def test_a_wrong_file_starts_nothing(terminal):
    printed = terminal(*DEV, "-", stdin=job("bad", count=-1), exits=1)
    assert printed.out == ""
    assert printed.err.startswith("<stdin>:")


@pytest.mark.parametrize("command", [["dev"], ["server", "--data-dir", "data"]])
def test_a_port_in_use_gets_one_sentence(terminal, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"127.0.0.1:{taken.getsockname()[1]}"
        last = terminal(*command, "--bind", bind, exits=1).err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert "in use" in last
    assert not list(terminal.temporary.iterdir())


def test_a_data_folder_in_use_gets_one_sentence(terminal):
    with terminal.background(*DEV, "--data-dir", "tmp/data") as dev:
        dev.prints(READY)
        [line] = terminal(*DEV, "--data-dir", "tmp/data", exits=1).err.splitlines()
        assert "tmp/data" in line
        assert "ready" in terminal("node", "status").out


def test_a_fleet_joins_the_dev_cluster_and_ends_on_a_signal(terminal):
    def names():
        return {node["Name"] for node in terminal.json("node", "status")}

    with terminal.background(*DEV) as dev:
        dev.prints(READY)
        with terminal.background("fleet", "--count", 2) as fleet:
            wait(lambda: {"sim-0", "sim-1"} < names(), "the fleet to join")
        fleet.exits(0)
