import pytest

from roost.cli.task_exec import EscapeKeys
from tests.conformance.everyday import LISTEN, prints, start
from tests.conformance.jobs import job


@pytest.fixture(scope="module")
def host(one_node):
    script = f"seq 30000 > local/many; trap 'echo poked' USR1; {LISTEN}"
    allocation = start(one_node, "host", job("host", script=script))
    prints(one_node, allocation, "listening")
    return allocation["ID"]


def test_exec_passes_on_stdin_both_outputs_and_the_exit_code(roost, host):
    text, script = "quiet\n" * 500_000, 'tr a-z A-Z; echo "$0" >&2; exit 5'
    printed = roost("alloc", "exec", host, "sh", "-c", script, "-task", stdin=text, exits=5)
    assert (printed.out == text.upper(), printed.err) == (True, "-task\n")


def test_exec_gives_a_terminal_for_a_terminal(roost, host):
    status, shown = roost.on_screen("alloc", "exec", "--job", "host", "sh", "-c", "tty; exit 3")
    assert (status, shown[:9]) == (3, "/dev/pts/")


def test_exec_shows_the_nodes_refusal(roost, host):
    assert "the command is empty" in roost("alloc", "exec", host, "", exits=1).err


@pytest.mark.parametrize(
    ("typed", "passed"),
    [(b"~.", None), (b"ls\r~.", None), (b"a~.", b"a~."), (b"~~.", b"~."), (b"~/x", b"~/x")],
)
def test_a_tilde_is_special_only_at_the_start_of_a_line(typed, passed):
    assert EscapeKeys().filter(typed) == passed


@pytest.mark.parametrize("lines", [0, 2, 20000, 40000])
def test_fs_tail_counts_lines(roost, host, lines):
    shown = roost("alloc", "fs", "--tail", lines, host, "main/local/many").out.split()
    assert shown == [str(each) for each in range(max(1, 30001 - lines), 30001)]


def test_fs_lists_describes_and_refuses(roost, host):
    assert "local/" in roost("alloc", "fs", host, "main").out
    assert roost.json("alloc", "fs", "--stat", host, "main/tmp")["FileMode"] == "dtrwxrwxrwx"
    assert "that task alone" in roost("alloc", "fs", host, "main/secrets", exits=1).err


def test_signal_and_restart_reach_the_task(roost, one_node, host):
    assert "SIGNOPE" in roost("alloc", "signal", "-s", "nope", host, exits=1).err
    roost("alloc", "signal", "-s", "usr1", host)
    prints(one_node, {"ID": host}, "poked")
    roost("alloc", "restart", "--task", "main", host)
    prints(one_node, {"ID": host}, "poked\nlistening\n")


def test_node_meta_is_set_and_unset(roost):
    roost("node", "meta", "apply", "n1", "disk=ssd", "rack=r=2")
    roost("node", "meta", "apply", "--unset", "disk", "n1")
    assert roost("node", "meta", "read", "n1").out.split()[3:] == ["rack", "r=2", "applied"]
