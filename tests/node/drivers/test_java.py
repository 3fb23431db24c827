import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from roost.model.messages import Assignment
from roost.node.config import NodeConfig
from roost.node.drivers import available_drivers
from roost.node.drivers.java import Java
from roost.node.drivers.runtime import NoRuntime
from roost.node.fingerprint import fingerprint
from roost.node.tasks.image_holds import ImageHolds
from roost.runner.events import StartRun
from tests.needs import require_programs
from tests.node.samples import NODE, shell_job

SOURCE = """public class %s { public static void main(String[] args) {
    System.out.println(String.join(" ", "%s", System.getProperty("who"), String.join("|", args)));
} }"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A jar whose main class is Hello, and beside it the class files."""
    require_programs("javac")
    folder = tmp_path_factory.mktemp("java")
    for name in ("Hello", "Other"):
        (folder / f"{name}.java").write_text(SOURCE % (name, name))
    script = "javac *.java && jar cfe app.jar Hello *.class"
    subprocess.run(["sh", "-c", script], cwd=folder, check=True)
    return folder


def prepare(tasks, config):
    tasks.run = "a.1"
    job = shell_job(driver="java", config=config)
    assignment = Assignment(id="a", job_index=1, group="g", slot=0, order="run")
    return tasks.launcher.prepare(StartRun("a.1", assignment, job, job.groups[0].tasks[0]), NODE)


def output(tasks, config, files=None):
    prepared = prepare(tasks, config)
    for each in files.iterdir() if files else ():
        shutil.copy(each, tasks.folders.local)
    tasks.keeper.send(prepare(tasks, config) if files else prepared)
    assert tasks.end().exit_code == 0, tasks.log("stderr")
    return tasks.log("stdout")


@pytest.mark.parametrize(
    ("config", "main"),
    [
        ({"jar_path": "local/app.jar"}, "Hello"),
        ({"jar_path": "app.jar", "class": "Other"}, "Other"),
        ({"class": "Other", "class_path": "${NOMAD_TASK_DIR}"}, "Other"),
    ],
)
def test_a_jar_or_a_class_runs_with_its_options_and_arguments(tasks, built, config, main):
    config = config | {"jvm_options": ["-Dwho=${NOMAD_TASK_NAME}"], "args": ["a b", 2]}
    assert output(tasks, config, built) == [f"{main} main a b|2"]


def test_a_task_that_names_no_program_is_told_what_it_needs(tasks):
    assert prepare(tasks, {}).reason == 'The config of java needs a "jar_path" or a "class"'


def test_a_node_has_the_version_that_java_itself_gives(tasks, built, tmp_path):
    said = subprocess.run(["java", "-version"], capture_output=True, text=True, check=True).stderr
    attributes = fingerprint(NodeConfig("", "", tmp_path), "n", tasks.launcher.drivers).attributes
    assert attributes["driver.java"] == "1"
    assert attributes["driver.java.version"] == said.split('"')[1]


def test_a_java_outside_the_system_folders_is_shown_to_its_tasks(tasks, tmp_path, monkeypatch):
    program = tmp_path / "jdk/jre/bin/java"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\ncat {tmp_path}/jdk/release\n")
    program.chmod(0o755)
    (tmp_path / "jdk/release").write_text('JAVA_VERSION="1.8.0_402"\n')
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    config = NodeConfig("", "", tmp_path / "data")
    tasks.launcher = replace(tasks.launcher, drivers=available_drivers(config, ImageHolds(config)))
    assert tasks.launcher.drivers["java"].status().attributes["driver.java.version"] == "1.8.0_402"
    assert output(tasks, {"class": "Any"}) == ['JAVA_VERSION="1.8.0_402"']


def test_a_node_without_java_says_so(tmp_path):
    status = Java(NoRuntime("no runc"), Path(), str(tmp_path)).status()
    assert (status.detected, status.description) == (False, "unavailable: java is not installed")
