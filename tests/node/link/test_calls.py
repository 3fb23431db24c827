from roost.model.job import Logs
from roost.model.messages import Accepted, ReadHostUsage, ReadLog, ReadTaskUsage
from tests.node.samples import shell_job


def log_of(id="a", task="main", follow=False):
    return ReadLog(
        allocation_id=id, task=task, stream="stdout", origin="start", offset=0, follow=follow
    )


def test_a_followed_log_runs_across_rotation_and_ends_with_its_task(agent, server, tmp_path):
    agent.start()
    script = f"echo 0; until [ -e {tmp_path}/gate ]; do sleep 0.01; done; seq 400000"
    server.assign(shell_job(script, type="batch", logs=Logs(max_file_size_mb=1)))
    server.sees("running")
    answers = server.ask(log_of(follow=True))
    assert (next(answers), next(answers).data) == (Accepted(), b"0\n")
    (tmp_path / "gate").touch()
    chunks = list(answers)
    assert b"".join(chunk.data for chunk in chunks).split() == [b"%d" % n for n in range(1, 400001)]
    assert chunks[-1].file == "alloc/logs/main.stdout.2"


def test_a_question_about_what_is_not_there_gets_a_reason(agent, server):
    agent.start()
    server.assign(shell_job(), order="wait")
    server.assign(shell_job(logs=Logs(disabled=True)), id="quiet")
    server.sees("running", "quiet")
    for question, status, words in [
        (log_of("nope"), 404, "allocation nope"),
        (log_of(task="../x"), 400, "only main"),
        (log_of(), 404, "not started"),
        (log_of("quiet"), 404, "disabled"),
    ]:
        [failure] = server.ask(question)
        assert (failure.status, words in failure.reason) == (status, True)


def test_usage_is_measured_for_the_host_and_for_a_task_with_its_children(agent, server):
    agent.start()
    server.assign(shell_job("(while :; do :; done); true"))
    server.sees("running")
    _, host = server.ask(ReadHostUsage())
    assert 0 < host.memory_available_bytes < host.memory_total_bytes
    _, task = server.ask(ReadTaskUsage("a"))
    assert (task.task, task.rss_bytes > 0, task.cpu_percent > 0) == ("main", True, True)
    server.assign(shell_job(), order="stop")
    server.sees("complete")
