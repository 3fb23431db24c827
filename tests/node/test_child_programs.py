"""No program that an agent starts gets the agent's own variables."""

import ast
from pathlib import Path

import psutil

import roost
from tests.api.calls import document
from tests.conformance.cluster import Cluster, wait

STARTERS = ("subprocess.run", "subprocess.Popen", "asyncio.create_subprocess_exec")


def test_a_daemon_chooses_the_environment_of_every_program_that_it_starts():
    root = Path(roost.__file__).parent
    files = [file for name in ("node", "api", "server") for file in (root / name).rglob("*.py")]
    calls = {
        f"{file.relative_to(root)}:{node.lineno}": [each.arg for each in node.keywords]
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in STARTERS
    }
    assert calls
    assert [place for place, keywords in calls.items() if "env" not in keywords] == []


class Passing(Cluster):
    def command(self, name, argv):
        return [*argv, "--pass-env", "JAVA_*"] if name == "n1" else argv


def test_only_a_task_gets_what_the_operator_adds_and_nothing_gets_the_token(tmp_path):
    cluster = Passing(tmp_path)
    try:
        cluster.env |= {"JAVA_HOME": "/opt/java", "PGPASSWORD": "hush"}
        cluster.add_node("n1")
        script = f"echo $$ > {tmp_path}/pid; exec sleep 600"
        task = {"Config": {"command": "/bin/sh", "args": ["-c", script]}}
        cluster.put("/v1/jobs", document("web", task=task))
        process = psutil.Process(int(wait((tmp_path / "pid").read_text, "the task")))
        of_task, of_keeper = wait(process.environ, "its variables"), process.parent().environ()
    finally:
        cluster.close()
    assert (of_task["JAVA_HOME"], of_keeper.get("JAVA_HOME")) == ("/opt/java", None)
    assert not {"hush", cluster.token} & {*of_task.values(), *of_keeper.values()}
