import re

from tests.conformance.jobs import block, group, job, update


def test_dispatch_passes_a_payload_and_meta_once_for_each_token(roost):
    script = "cat local/in; echo $NOMAD_META_to"
    work = group("g", script=script, task=block("dispatch_payload", file="in"))
    hcl = block('job "mail"', block("parameterized", meta_required=["to"]), work, type="batch")
    assert "Allocations of each run: 1" in roost("job", "plan", "-", stdin=hcl, exits=1).out
    assert "`roost job dispatch mail`" in roost.run(hcl).out
    assert '"to"' in roost("job", "dispatch", "mail", exits=1).err
    dispatch = ("job", "dispatch", "--meta", "to=you", "--idempotency-token", "t", "mail", "-")
    child = roost.json(*dispatch, stdin="hi ")["JobID"]
    assert roost("alloc", "logs", "--job", child).out == "hi you\n"
    assert f'"{child}" was launched before' in roost(*dispatch, stdin="again").out
    status = roost("job", "status", "mail").out
    assert re.search(f"batch/parameterized.*Required meta +to.*{child} +complete", status, re.S)


def test_a_stopped_job_starts_again_with_its_file(roost):
    hcl = job("again", update())
    roost.run(hcl)
    assert "is not stopped" in roost("job", "start", "again", exits=1).err
    roost("job", "stop", "again")
    assert "is running, with 1 allocation" in roost("job", "start", "again").out
    assert roost("job", "inspect", "--hcl", "again").out == hcl
    assert "are 0, 1, 2" in roost("job", "inspect", "--version", 7, "again", exits=1).err
    assert roost.json("job", "run", "-", stdin=roost("job", "inspect", "again").out)["Version"] == 2


def test_restart_starts_each_task_again_in_its_allocation_one_after_another(roost):
    roost.run(job("tired", update(), count=2))
    roost("job", "restart", "tired")
    listed = roost.json("job", "status", "tired")["Allocations"]
    first, second = (
        [(event["Type"], event["Time"]) for event in each["TaskStates"]["main"]["Events"]]
        for each in sorted(listed, key=lambda each: each["Name"])
    )
    assert [kind for kind, _ in first + second].count("Started") == 4
    assert dict(first)["Started"] <= dict(second)["Restart Signaled"]
    assert 'matches "nope"' in roost("job", "restart", "--task", "nope", "tired", exits=1).err
