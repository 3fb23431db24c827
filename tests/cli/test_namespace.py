import re

from tests.conformance.everyday import HTTP_PORT, service
from tests.conformance.jobs import job, update


def test_jobs_services_and_variables_stay_in_their_namespace(roost):
    roost("namespace", "apply", "staging", "--description", "rehearsals")
    assert re.search("staging +rehearsals", roost("namespace", "list").out)
    staging = roost.with_env(NOMAD_NAMESPACE="staging")
    hcl = job("twin", HTTP_PORT, service("twin", tags=["blue"]), update())
    assert "-n staging" in staging("job", "plan", "-", stdin=hcl, exits=1).out
    staging.run(hcl)
    staging("var", "put", "a", "b=c")
    assert roost.json("job", "status") == roost.json("var", "list") == []
    assert staging.json("service", "list", "-n", "default") == []
    assert re.search("staging +twin +service", roost("job", "status", "-n", "*").out)
    assert re.search("twin +blue", staging("service", "list").out)
    assert re.search(r":\d+ +twin", roost("service", "info", "-namespace=staging", "tw").out)
    assert "twin" in roost("namespace", "delete", "staging", exits=1).err
    roost("job", "stop", "-n", "staging", "--purge", "twin")
    staging("var", "purge", "a")
    roost("namespace", "delete", "staging")


def test_a_files_namespace_outranks_the_environment_and_must_agree_with_the_flag(roost):
    hcl = job("fixed", count=0).replace("{", '{\n  namespace = "default"\n', 1)
    refusal = roost.run(hcl, "-n", "other", exits=1).err
    assert refusal.startswith('<stdin>:2: the job\'s namespace is "default"')
    assert "is registered" in roost.with_env(ROOST_NAMESPACE="other").run(hcl).out
    roost("job", "stop", "--purge", "fixed")


def test_a_suggested_command_reaches_the_deployments_namespace(roost):
    roost("namespace", "apply", "held")
    held = roost.with_env(ROOST_NAMESPACE="held")
    held.run(job("slow", update(health_check="manual")), "--detach")
    resume = f"roost deployment resume -n held {held.json('deployment', 'list')[0]['ID'][:8]}"
    assert resume in held("deployment", "pause", "slow").out
    assert resume in held("deployment", "status", "slow").out
    assert resume in roost("why", "-n", "*").out
    held("job", "stop", "--purge", "slow")
