"""An operator steers a rollout, and goes back through a job's history."""

import re

from tests.conformance.cluster import wait
from tests.conformance.jobs import NO_RESCHEDULE, NO_RESTART, job, update


def test_a_canary_is_paused_resumed_and_promoted_by_its_jobs_name(roost):
    roost.run(job("web", update(canary=1), count=2))
    roost.run(job("web", update(canary=1), count=2, release=2), exits=3)
    latest = roost.json("deployment", "list", "web")[0]["ID"][:8]
    assert "healthy (canary)" in roost("deployment", "status", latest).out

    roost("deployment", "pause", "web")
    assert f"roost deployment resume {latest}" in roost("why", "web").out
    roost("deployment", "resume", "web", exits=3)
    assert "no group" in roost("deployment", "promote", "--group", "x", "web", exits=1).err
    assert roost.json("deployment", "promote", "we")["Outcome"] == "succeeded"
    assert re.search(f"{latest} +web +1 +successful", roost("deployment", "list").out)
    assert "is over" in roost("deployment", "pause", "web", exits=1).err


def test_failing_a_deployment_names_the_version_that_comes_back(roost):
    policy = update(canary=1, auto_revert=True)
    roost.run(job("shop", policy))
    roost.run(job("shop", policy, release=2), "--detach")
    assert "back to version 0" in roost("deployment", "fail", "shop").out


def test_revert_takes_the_last_stable_version_and_history_shows_it(roost):
    roost.run(job("api", update()))
    assert "no earlier stable" in roost("job", "revert", "api", exits=1).err
    roost.run(job("api", update(), release=2))
    assert "back at version 0, as version 2" in roost("job", "revert", "api").out
    history = roost("job", "history", "api").out
    assert re.search(r'version 1 to 2.*"2" => "1".*version 0 to 1.*"1" => "2"', history, re.DOTALL)
    assert "=>" not in roost("job", "history", "--no-diff", "api").out
    assert "no version 9" in roost("job", "revert", "api", 9, exits=1).err


def test_a_forced_reschedule_mends_a_job_whose_deployment_had_failed(roost, one_node, tmp_path):
    script = f"test -e {tmp_path}/mended && exec sleep 600"
    roost.run(job("db", update(), NO_RESTART, NO_RESCHEDULE, script=script), "--detach")
    wait(lambda: one_node.allocations("db", ClientStatus="failed"), "it to fail")
    roost("deployment", "fail", "db")
    (tmp_path / "mended").touch()
    roost("job", "eval", "db", exits=1)
    assert "is running" in roost("job", "eval", "--force-reschedule", "db").out
