import os
import subprocess
from pathlib import Path

import pytest

from roost import __version__
from roost.cli.job.status import history
from tests.cli.terminal import EXAMPLES
from tests.conformance.cluster import ROOST


def imported(terminal, *args, exits=0):
    report = terminal.with_env(PYTHONPROFILEIMPORTTIME="1")(*args, exits=exits).err
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}


def test_version_names_the_release(terminal):
    assert terminal("--version").out == f"roost {__version__}\n"


def test_help_imports_nothing_that_is_slow(terminal):
    modules = imported(terminal, "--help")
    assert "click" in modules
    assert not modules & {"aiohttp", "asyncio", "http", "msgspec", "numpy", "rich"}


@pytest.mark.parametrize("command", ["job status", "alloc logs 00", "alloc exec 00 true"])
def test_a_request_without_tls_imports_nothing_that_is_slow(terminal, command):
    terminal = terminal.with_env(ROOST_ADDR="http://127.0.0.1:1", ROOST_TOKEN="secret")
    modules = imported(terminal, *command.split(), exits=1)
    assert "socket" in modules
    assert not modules & {"aiohttp", "asyncio", "email", "msgspec", "rich", "ssl"}


@pytest.mark.parametrize("daemon", ["server", "node"])
def test_a_daemon_does_not_import_rich(terminal, tmp_path, daemon):
    (tmp_path / "file").touch()
    terminal = terminal.with_env(ROOST_ADDR="http://127.0.0.1:1", ROOST_TOKEN="secret")
    modules = imported(terminal, daemon, "--data-dir", "file/data", exits=1)
    assert "uvloop" in modules
    assert "rich" not in modules


def test_a_misspelt_command_gets_the_right_spelling(terminal):
    assert 'did you mean "status"?' in terminal("job", "statsu", exits=1).err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("job run --nonesuch x", "--nonesuch"),
        ("job run --var novalue x", "NAME=VALUE"),
        ("job run --check-index -1 x", "whole number"),
        ("job scale web many", "whole number"),
        ("server --data-dir d --bind 4646", "host and port"),
        ("server --data-dir d --bind 127.0.0.1:70000", "host and port"),
        ("server --data-dir d --heartbeat-timeout 4", "not a duration"),
        ("server --data-dir d --heartbeat-timeout 0s", "longer than zero"),
        ("node --name n1", "--data-dir"),
        ("node --data-dir d --cpu 0", "at least 1"),
        ("node --data-dir d --advertise here", "address"),
        ("node --server http://127.0.0.1:1 status", "for starting a node"),
        ("node --data-dir d --host-volume data", "NAME=PATH"),
        ("node --data-dir d --host-volume data=nowhere:ro", '"nowhere" is not a folder'),
        ("dev --host-volume a=. --host-volume a=tmp", "given twice"),
        ("node drain n1 --force --deadline 1m", "only one of"),
        ("node drain n1 --disable --ignore-system", "goes with none"),
        ("node drain n1 --keep-ineligible", "goes with --disable"),
        ("node eligibility n1", "one of --enable and --disable"),
        ("scheduler set", "--algorithm"),
        ("scheduler set --preemption service,cron", '"cron" is not one of'),
        ("dev --bind 0.0.0.0:0", "loopback only"),
        ("dev --var a=b", "need a job file"),
    ],
)
def test_a_wrong_flag_exits_1_since_2_means_no_place(terminal, args, cause):
    assert cause in terminal(*args.split(), exits=1).err


@pytest.mark.parametrize("flag", [["-var", "greeting=-json"], ["-var=greeting=-json"]])
def test_flags_may_have_one_dash_as_in_nomad(terminal, flag):
    printed = terminal("job", "run", "-output", *flag, EXAMPLES / "web.nomad.hcl")
    assert '"PAGE": "-json from' in printed.out


def test_the_opposite_of_a_flag_may_have_one_dash_too():
    with history.make_context("history", ["-diff", "-no-diff", "web"]) as context:
        assert context.params["diff"] is False


def print_a_job_to(stdout):
    argv = [*ROOST, "job", "run", "--output", str(EXAMPLES / "web.nomad.hcl")]
    done = subprocess.run(argv, stdout=stdout, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


def test_a_closed_pipe_gets_silence():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert print_a_job_to(pipe) == (141, "")


def test_a_full_disk_gets_one_sentence():
    with Path("/dev/full").open("w") as full:
        assert print_a_job_to(full) == (1, "Error: No space left on device\n")
