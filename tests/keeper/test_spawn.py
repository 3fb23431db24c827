import errno
import os
import signal
from pathlib import Path

import psutil
import pytest

from roost.keeper import wire
from roost.keeper.spawn import GatedProcess
from tests.node.samples import lines, until


def test_a_task_starts_in_its_own_session_with_nothing_left_over(keeper):
    pid = keeper.start("", program="/bin/sleep", argv=["sleep", "60"]).pid
    with Path(f"/proc/{pid}/status").open() as status:
        masks = [line.split()[1] for line in status if line.startswith(("SigBlk", "SigIgn"))]
    # The C library keeps two signals to itself, and lets nobody reset them.
    usable = sum(1 << (number - 1) for number in signal.valid_signals())
    assert [int(mask, 16) & usable for mask in masks] == [0, 0]
    assert os.getsid(pid) == pid
    assert until(lambda: psutil.Process(pid).num_fds() == 3)


@pytest.mark.parametrize(
    ("change", "number", "words"),
    [
        ({"program": "/nonesuch"}, errno.ENOENT, "cannot run /nonesuch"),
        ({"work_dir": "/nonesuch"}, errno.ENOENT, "cannot enter the folder /nonesuch"),
        ({"env": {"A": "\0"}}, errno.EINVAL, "null byte"),
    ],
)
def test_a_program_that_cannot_run_is_a_failure_with_its_cause(keeper, change, number, words):
    status = keeper.start("true", **change)
    assert (status.state, status.errno) == ("failed", number)
    assert words in status.error


def test_a_process_whose_gate_never_opens_never_runs_its_program(tmp_path):
    start = wire.Start("r", "/bin/sh", ["sh", "-c", ": > ran"], {}, str(tmp_path), "", 1, 1)
    process = GatedProcess(start, None, os.devnull, os.devnull)
    process.gate.close()
    os.waitpid(process.pid, 0)
    assert not (tmp_path / "ran").exists()


def test_a_run_that_cannot_be_recorded_does_not_start(keeper, tmp_path):
    (keeper.folder / "runs" / "draft").symlink_to("/dev/full")
    status = keeper.start("echo ran > ran")
    assert (status.state, status.errno) == ("failed", errno.ENOSPC)
    (keeper.folder / "runs" / "draft").unlink()
    keeper.start("echo next >> ran", run="next")
    keeper.reaches("ended", run="next")
    assert lines(tmp_path / "ran") == ["next"]
