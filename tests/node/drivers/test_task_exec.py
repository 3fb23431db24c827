"""Commands inside real tasks, under each driver."""

import asyncio
import signal

import psutil
import pytest

from roost.keeper import wire
from roost.model.record import MINUTE, SECOND
from roost.node.tasks.task_exec import CannotEnter, executing, run_in_task
from tests.node.samples import FOREVER, until

each_driver = pytest.mark.parametrize("driver", ["raw_exec", "exec"])
WHO_AND_WHERE = (
    "id; pwd; echo $NOMAD_TASK_DIR $USER; readlink /proc/self/ns/net; cat /etc/hosts; "
    "grep -E 'Cap|NoNewPrivs' /proc/self/status; cat /proc/self/cgroup; ls /"
)


def run(tasks, script, timeout_ns=MINUTE, **options):
    data_dir, argv = tasks.keeper.home, ["sh", "-c", script]
    return asyncio.run(run_in_task(data_dir, tasks.run, argv, timeout_ns, **options))


def sleepers(seconds):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if each.info["cmdline"] == ["sleep", str(seconds)]]


@each_driver
def test_a_command_sees_what_the_task_sees(tasks, driver, sandbox):
    user = "daemon" if driver == "exec" else ""
    script = f"{WHO_AND_WHERE}; echo end; {FOREVER}"
    tasks.start(script, driver=driver, sandbox=sandbox, user=user)
    until(lambda: tasks.log("stdout")[-1:] == ["end"])
    code, output = run(tasks, f"{WHO_AND_WHERE}; echo end >&2; exit 3")
    assert (code, output.splitlines()) == (3, tasks.log("stdout"))
    assert "10.9.0.2 box" in output


@each_driver
def test_a_timeout_kills_all_that_the_command_started_and_spares_the_task(tasks, driver):
    tasks.start(driver=driver)
    script = "(setsid sleep 7001 &); echo begun; sleep 7001"
    assert run(tasks, script, 3 * SECOND) == (None, "begun\n")
    assert sleepers(7001) == []
    assert run(tasks, "echo still") == (0, "still\n")


@each_driver
def test_a_command_ends_without_waiting_for_what_it_left_behind(tasks, driver):
    tasks.start(driver=driver)
    assert run(tasks, "sleep 7002 & seq 100000", 10 * SECOND, max_output_bytes=7) == (0, "100000\n")
    assert sleepers(7002) == []


@each_driver
def test_a_terminal_has_a_size_that_can_change(tasks, driver):
    async def converse():
        script = "stty size; while [ \"$(stty size)\" != '50 132' ]; do sleep 0.1; done; exit 4"
        argv, shown = ["sh", "-c", script], b""
        async with executing(tasks.keeper.home, tasks.run, argv, "terminal") as execution:
            while data := await execution.stdout.read():
                shown += data
                execution.stdin.resize(50, 132)
            return await execution.wait(), shown

    tasks.start(driver=driver)
    code, shown = asyncio.run(asyncio.wait_for(converse(), 20))
    assert (code, shown.split()) == (4, [b"24", b"80"])


@each_driver
def test_a_command_ends_with_its_task_which_then_cannot_be_entered(tasks, driver):
    tasks.start("until [ -e $NOMAD_TASK_DIR/go ]; do sleep 0.1; done", driver=driver)
    assert run(tasks, ": > $NOMAD_TASK_DIR/go; sleep 7003").exit_code == 137
    tasks.end()
    with pytest.raises(CannotEnter, match="not running"):
        run(tasks, "true")


@each_driver
def test_a_missing_program_is_named(tasks, driver):
    tasks.start(driver=driver)
    code, output = asyncio.run(run_in_task(tasks.keeper.home, tasks.run, ["nonesuch"], MINUTE))
    assert code
    assert "nonesuch" in output


@each_driver
def test_a_signal_reaches_the_main_process(tasks, driver):
    tasks.start("trap 'exit 9' USR1; echo set; while :; do sleep 1 & wait; done", driver=driver)
    until(lambda: tasks.log("stdout"))
    tasks.keeper.send(wire.Signal(tasks.run, signal.SIGUSR1))
    assert tasks.end().exit_code == 9


def test_a_command_outlives_its_keeper_and_the_next_one_waits_for_a_new_keeper(tasks):
    async def scenario():
        async with executing(tasks.keeper.home, tasks.run, ["sh", "-c", "exit $(cat)"]) as first:
            tasks.keeper.kill()
            second = asyncio.create_task(
                run_in_task(tasks.keeper.home, tasks.run, ["true"], MINUTE)
            )
            await asyncio.sleep(0)
            tasks.keeper.launch()
            await first.stdin.write(b"5")
            await first.stdin.end()
            return await first.wait(), (await second).exit_code

    tasks.start(driver="raw_exec")
    assert asyncio.run(scenario()) == (5, 0)
    tasks.keeper.connect()


def test_a_command_has_no_descriptor_of_the_keeper(tasks):
    tasks.start(driver="raw_exec")
    assert run(tasks, "ls /proc/$$/fd; :") == (0, "0\n1\n2\n")
