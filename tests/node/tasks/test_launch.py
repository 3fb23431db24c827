import os
import pwd

import pytest

from roost.model.messages import Assignment
from roost.node.drivers.raw_exec import RawExec
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.launch import Launcher
from roost.runner.events import StartRun
from tests.node.samples import NODE, lines, shell_job


def prepare(folder, enabled=True, **settings):
    job = shell_job(**settings)
    assignment = Assignment(id="a", job_index=1, group="g", slot=0, order="run")
    launcher = Launcher({"raw_exec": RawExec(enabled)}, AllocationFolders(folder), {})
    return launcher.prepare(StartRun("a.1", assignment, job, job.groups[0].tasks[0]), NODE)


@pytest.mark.parametrize(
    ("settings", "stage", "words"),
    [
        ({"enabled": False}, "Driver Failure", "--enable-raw-exec"),
        ({"driver": "docker"}, "Driver Failure", 'no driver "docker"'),
        ({"user": "nonesuch"}, "Driver Failure", 'no user "nonesuch"'),
        ({"name": "../up"}, "Setup Failure", "../up"),
        ({"kill_signal": "SIGNOPE"}, "Failed Validation", "SIGNOPE"),
        ({"config": {}}, "Failed Validation", '"command"'),
        ({"config": {"comand": "sh"}}, "Failed Validation", 'did you mean "command"'),
        ({"config": {"command": "sh", "args": "-c"}}, "Failed Validation", "a list"),
        ({"config": {"command": "sh", "args": [[]]}}, "Failed Validation", "text"),
        ({"config": {"command": "sh", "work_dir": "here"}}, "Failed Validation", "absolute"),
        ({"config": {"command": "${nope}"}}, "Failed Validation", "${nope}"),
        ({"config": {"command": "sleep 5"}}, "Driver Failure", 'belong in "args"'),
    ],
)
def test_a_task_that_cannot_start_is_told_why(tmp_path, settings, stage, words):
    failure = prepare(tmp_path, **settings)
    assert (failure.stage, failure.transient) == (stage, False)
    assert words in failure.reason


def test_a_command_is_sought_in_local_then_the_tasks_folder_then_the_path(tmp_path):
    task = tmp_path / "alloc" / "a" / "main"
    assert not prepare(tmp_path).program.startswith(str(task))
    for place in (task / "sh", task / "local" / "sh"):
        place.touch()
        assert prepare(tmp_path).program == str(place)


def test_arguments_become_text_and_work_dir_is_honoured(tmp_path):
    config = {"command": "sh", "args": [1, True, "${meta.rack}"], "work_dir": "${NOMAD_TASK_DIR}"}
    start = prepare(tmp_path, config=config)
    assert start.argv[1:] == ["1", "true", "r1"]
    assert start.work_dir == start.env["PWD"] == start.env["NOMAD_TASK_DIR"]


def test_only_root_runs_a_task_as_another_user(agent, server):
    agent.start()
    script = "id -u > secrets/id; cat secrets/id > /dev/stdout; echo $USER"
    server.assign(shell_job(script, type="batch", user="daemon"))
    if os.geteuid() == 0:
        server.sees("complete")
        printed = lines(agent.data_dir / "alloc/a/alloc/logs/main.stdout.0")
        assert printed == [str(pwd.getpwnam("daemon").pw_uid), "daemon"]
    else:
        assert "does not run as root" in server.sees("failed").events[2].message
