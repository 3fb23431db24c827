import msgspec
import pytest

from roost.formats.nomad import decode_job, review_job
from roost.model.problem import InvalidJob
from tests.formats.nomad.documents import in_group, in_task, job


def test_keys_match_in_any_case_and_null_is_not_set():
    sloppy = {"id": "j", "PRIORITY": None, "taskgroups": job()["TaskGroups"], "Meta": None}
    assert decode_job(sloppy) == decode_job(job())


def test_what_a_server_adds_is_passed_over_in_silence():
    fetched = job(Version=3, Status="running", Stable=True, SubmitTime=5, JobModifyIndex=9)
    review = review_job(fetched)
    assert (review.job, review.warnings) == (decode_job(job()), ())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (None, "the job is null; it must be an object"),
        ([], "the job is a list; it must be an object"),
        (job(ID=7), "the job: id is 7; it must be text"),
        (job(Datacenters="dc1"), 'job "j": datacenters is "dc1"; it must be a list'),
        (job(TaskGroups=[None]), 'job "j": group 1 is null; it must be an object'),
        (in_group(Count=True), 'group "g": count is true; it must be a whole number'),
        (in_group(Count=1.5), 'group "g": count is 1.5; it must be a whole number'),
        (in_group(Count=2**64), 'group "g": count is past the limit of a 64-bit number'),
        (in_task(Env={"A": 1}), 'group "g", task "t": env.A is 1; it must be text'),
        (in_task(User="\ud800"), "user holds text that is not valid Unicode"),
        (in_task(KillTimeout="5s"), "it must be a whole number of nanoseconds"),
        (in_task(Config={"a": [float("nan")]}), "config.a[0] is nan; it must be a JSON value"),
    ],
)
def test_a_value_of_the_wrong_type_is_named_with_its_place(document, message):
    with pytest.raises(InvalidJob) as refusal:
        decode_job(document)
    [problem] = refusal.value.problems
    assert problem.message.endswith(message)


@pytest.mark.parametrize(
    ("document", "hint"),
    [(in_task(KillTimout=1), "KillTimeout"), (in_task(Resources={"memory": 64}), "MemoryMB")],
)
def test_an_unknown_key_gets_a_warning_with_the_likely_one(document, hint):
    [warning] = review_job(document).warnings
    assert warning.message.endswith(f'is not a setting, and is ignored; did you mean "{hint}"?')


def test_an_unknown_key_that_holds_nothing_gets_no_warning():
    assert review_job(job(VaultToken="", Later=[], Newer=False)).warnings == ()


def test_the_job_shares_nothing_with_its_document():
    document = in_task(Config={"command": "x", "nested": {"a": [1]}})
    decoded = decode_job(document)
    before = msgspec.json.encode(decoded)
    document["TaskGroups"][0]["Tasks"][0]["Config"]["nested"]["a"].append(2)
    assert msgspec.json.encode(decoded) == before
