import sqlite3
from contextlib import closing

import msgspec
from msgspec.structs import replace

from roost.model.job import Template
from roost.model.messages import Assignment, ReadLog
from roost.runner.allocation import received
from tests.node.samples import FOREVER, shell_job, until

SECRET = "hunter2-" * 1000  # Longer than a page of the store.
JOB = shell_job(
    f"echo hello; {FOREVER}",
    env={"PASSWORD": SECRET},
    templates=(Template(data=SECRET, destination="secrets/deep/password"),),
)


def copies(folder):
    try:
        files = [each for each in folder.rglob("*") if each.is_file()]
        return [each.name for each in files if b"hunter2" in each.read_bytes()]
    except FileNotFoundError:
        return ["one that is just being deleted"]


def test_no_secret_outlasts_its_allocation_though_the_logs_do(agent, server):
    agent.start()
    server.assign(JOB)
    server.sees("running")
    assert {"password", "a.1.start", "node.db-wal", "a"} <= set(copies(agent.data_dir))
    until((agent.data_dir / "alloc/a/alloc/logs/main.stdout.0").read_text)

    server.assign(JOB, order="stop")

    until(lambda: not copies(agent.data_dir))
    question = ReadLog(
        allocation_id="a", task="main", stream="stdout", origin="start", offset=0, follow=False
    )
    assert list(server.ask(question))[1].data == b"hello\n"


def test_what_an_earlier_release_left_behind_is_erased(agent, server):
    agent.start()
    agent.stop()
    record = received(Assignment(id="a", job_index=2, group="g", slot=0, order="ended"), JOB, 1)
    dead = replace(record.tasks["main"], phase="dead")
    record = replace(record, tasks={"main": dead}, ending=True)
    with closing(sqlite3.connect(agent.data_dir / "node.db", isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        rows = [(id, msgspec.json.encode(record)) for id in ("a", "forgotten")]
        database.executemany("INSERT INTO allocations VALUES (?, ?)", rows)
        database.execute("DELETE FROM allocations WHERE id = 'forgotten'")
    for id in ("a", "without-a-record"):
        (folder := agent.data_dir / "alloc" / id / "main" / "secrets").mkdir(parents=True)
        (folder / "password").write_text(SECRET)
    server.assign(shell_job(), order="ended")

    agent.start()

    until(lambda: not copies(agent.data_dir))
    assert (agent.data_dir / "records" / "a").exists()
