import json

import pytest
from msgspec.structs import replace

from roost.model.job import Lifecycle
from roost.model.messages import ApplyMeta
from tests.node.samples import FOREVER, alive, lines, shell_job, until


def empty(folder):
    for file in folder.glob("node.db*"):
        file.write_bytes(b"")


def delete(folder):
    for file in folder.glob("node.db*"):
        file.unlink()


def overwrite(folder):
    for file in folder.glob("node.db*"):
        file.write_bytes(b"damaged " * 1000)


def lose_its_log(folder):
    (folder / "node.db-wal").unlink()


@pytest.mark.parametrize("harm", [empty, delete, overwrite, lose_its_log])
def test_a_node_that_lost_its_store_is_the_same_node_and_its_tasks_run_on(
    agent, server, tmp_path, harm
):
    first = agent.start()
    list(server.ask(ApplyMeta({"rack": "r7"})))
    job = shell_job(f"echo $$ >> {tmp_path}/pids; {FOREVER}")
    (hook,) = shell_job(f"echo ran >> {tmp_path}/hook").groups[0].tasks
    hook = replace(hook, name="hook", lifecycle=Lifecycle(hook="prestart"))
    job = replace(job, groups=(replace(job.groups[0], tasks=(*job.groups[0].tasks, hook)),))
    server.assign(job)
    server.sees("running")
    pids = until(lambda: lines(tmp_path / "pids"))
    agent.kill()
    harm(agent.data_dir)
    server.reports.clear()

    second = agent.start()

    assert (second.fingerprint.id, second.cluster_id) == (first.fingerprint.id, "c1")
    assert second.fingerprint.meta == {"rack": "r7"}
    assert (server.sees("running").restarts, alive(pids[0])) == (0, True)
    server.assign(job, order="stop")
    server.sees("complete")
    assert (lines(tmp_path / "pids"), lines(tmp_path / "hook")) == (pids, ["ran"])


def test_a_node_with_no_copy_of_its_identity_names_a_remedy_that_works(agent, server, tmp_path):
    """As when the store was lost under a release that kept no copies."""
    id = agent.start().fingerprint.id
    server.assign(shell_job(f"echo $$ >> {tmp_path}/pids; {FOREVER}"))
    (old,) = until(lambda: lines(tmp_path / "pids"))
    agent.kill()
    empty(agent.data_dir)
    for copy in (agent.data_dir / "identity.json", agent.data_dir / "records" / "a"):
        copy.unlink()

    agent.launch()
    assert agent.process.wait(20) == 1
    assert f'write {{"id": "ID"}} to {agent.data_dir}/identity.json' in agent.log

    (agent.data_dir / "identity.json").write_text(json.dumps({"id": id}))
    assert agent.start().fingerprint.id == id
    (new,) = until(lambda: lines(tmp_path / "pids")[1:])
    assert (alive(old), alive(new)) == (False, True)
