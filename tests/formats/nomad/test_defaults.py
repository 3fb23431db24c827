import msgspec
import pytest

from roost.formats.nomad import decode_job
from roost.model.job import Job, MigrateStrategy, ReschedulePolicy, RestartPolicy, UpdateStrategy
from roost.model.record import HOUR, SECOND
from tests.formats.nomad.documents import group, in_group, in_task, job, task, with_every_setting

DAILY_RESTARTS = RestartPolicy(attempts=3, interval_ns=24 * HOUR)
ONCE_A_DAY = ReschedulePolicy(
    attempts=1,
    interval_ns=24 * HOUR,
    delay_ns=5 * SECOND,
    delay_function="constant",
    max_delay_ns=0,
    unlimited=False,
)


def group_of(document):
    return decode_job(document).groups[0]


def task_of(document):
    return group_of(document).tasks[0]


@pytest.mark.parametrize(
    ("job_type", "policies"),
    [
        ("service", (RestartPolicy(), ReschedulePolicy(), UpdateStrategy(), MigrateStrategy())),
        ("batch", (DAILY_RESTARTS, ONCE_A_DAY, None, None)),
        ("system", (RestartPolicy(), None, UpdateStrategy(), None)),
        ("sysbatch", (DAILY_RESTARTS, None, None, None)),
    ],
)
def test_each_type_of_job_has_its_own_policies(job_type, policies):
    found = group_of(job(Type=job_type))
    assert (found.restart, found.reschedule, found.update, found.migrate) == policies
    assert found.tasks[0].restart == found.restart


def test_blocks_are_inherited_setting_by_setting():
    own = group(
        Update={"Canary": 0},
        RestartPolicy={"Attempts": 1, "Mode": "delay"},
        Tasks=[task(RestartPolicy={"Attempts": 2})],
    )
    decoded = decode_job(job(Update={"MaxParallel": 3, "Canary": 2}, TaskGroups=[own]))
    assert decoded.update is None
    assert decoded.groups[0].update == UpdateStrategy(max_parallel=3, canary=0)
    assert decoded.groups[0].tasks[0].restart == RestartPolicy(attempts=2, mode="delay")


def test_a_job_can_turn_off_deployments_for_all_its_groups():
    assert group_of(job(Update={"MaxParallel": 0})).update.max_parallel == 0


def test_a_job_that_nomad_stored_is_the_job_that_it_was_given():
    identity = {"Name": "default", "Audience": ["nomadproject.io"], "Env": False, "TTL": 0}
    stored = in_group("batch", Tasks=[task(Identity=identity)])
    stored["Update"] = {"MaxParallel": 0, "HealthCheck": "", "Stagger": 0}
    assert decode_job(stored) == decode_job(job(Type="batch"))


def test_blank_settings_of_a_job_mean_the_defaults():
    blank = job(Name="", Namespace="", NodePool="", Region="", Priority=0, Datacenters=[])
    assert decode_job(blank) == decode_job(job(Name="j", Datacenters=["*"]))


def test_count_and_the_least_count_follow_each_other():
    assert group_of(in_group(Scaling={"Min": 2, "Max": 5})).count == 2
    assert group_of(in_group(Count=3, Scaling={"Max": 5})).scaling.min == 3


def test_cores_take_the_place_of_cpu():
    assert task_of(in_task(Resources={"Cores": 2})).resources.cpu == 0


def test_a_process_gets_its_arguments_as_text():
    config = task_of(in_task(Config={"command": "x", "args": ["-P", 8080, 0.5, True]})).config
    assert config["args"] == ["-P", "8080", "0.5", "true"]


def test_services_and_checks_are_named_after_their_place():
    written = {"CheckRestart": {"Limit": 3}, "Checks": [{"CheckRestart": {"Limit": 0, "Grace": 7}}]}
    unnamed, named = task_of(in_task(Services=[written, {"Name": "${TASK}-${x}"}])).services
    assert (unnamed.name, named.name) == ("j-g-t", "t-${x}")
    [check] = unnamed.checks
    assert (check.name, check.task) == ('service: "j-g-t" check', "t")
    assert (check.check_restart.limit, check.check_restart.grace_ns) == (3, 7)


@pytest.mark.parametrize("document", [job(), job(Type="batch"), with_every_setting(Job)])
def test_decoding_a_decoded_job_changes_nothing(document):
    decoded = decode_job(document)
    assert decode_job(msgspec.to_builtins(decoded)) == decoded
