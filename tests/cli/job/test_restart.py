import signal

from tests.conformance.cluster import wait
from tests.conformance.jobs import block, job, update


def test_a_replica_that_does_not_come_back_healthy_spares_the_rest(roost, tmp_path):
    (flag := tmp_path / "well").touch()
    check = block("check", type="script", command="ls", args=["well"], interval="1s", timeout="5s")
    # A stop breaks every later start, but no replica that runs on.
    body = f"""cp {flag} well; trap 'rm well {flag}; exit' INT; while :; do sleep 0.1; done"""
    service = block("service", check, name="frail")
    roost.run(job("frail", update(healthy_deadline="4s"), count=2, script=body, task=service))

    said = roost("job", "restart", "frail", exits=1).err

    assert "is not healthy after 4s; no more are restarted" in said
    listed = roost.json("job", "status", "frail")["Allocations"]
    states = {(each["TaskStates"]["main"]["Restarts"], each["Ready"]) for each in listed}
    assert states == {(1, False), (0, True)}


def test_a_restart_goes_on_after_ctrl_c_until_it_is_cancelled(roost):
    roost.run(job("slow", update(), count=2))
    with roost.background("job", "restart", "--batch-wait", "1h", "slow") as watching:
        wait(lambda: "must stay so before the next batch" in roost("why", "slow").out, "a batch")
        watching.process.send_signal(signal.SIGINT)
        watching.exits(130)
        assert "`roost job restart --cancel slow` ends it" in watching.printed
    assert "is being restarted already" in roost("job", "restart", "slow", exits=1).err

    roost("job", "restart", "--cancel", "slow")

    assert "is not being restarted" in roost("job", "restart", "--cancel", "slow", exits=1).err
    listed = roost.json("job", "status", "slow")["Allocations"]
    assert sorted(each["TaskStates"]["main"]["Restarts"] for each in listed) == [0, 1]
