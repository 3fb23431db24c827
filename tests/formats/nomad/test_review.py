import copy
import functools

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.nomad import decode_job, diff_jobs, review_job
from roost.model import limits
from roost.model.job import Job
from tests.formats.nomad.documents import group, in_group, in_task, job, task, with_every_setting


def test_all_problems_come_at_once_each_with_its_path():
    document = in_group(Count=-1, Tasks=[task(Driver=5, Vault={})]) | {"Priority": 500}
    assert {error.path for error in review_job(document).errors} == {
        ("Priority",),
        ("TaskGroups", 0, "Count"),
        ("TaskGroups", 0, "Tasks", 0, "Driver"),
        ("TaskGroups", 0, "Tasks", 0, "Vault"),
    }


@pytest.mark.parametrize("document", [job(ID=7), job(TaskGroups=[7]), in_task(Driver=[])])
def test_what_cannot_be_read_is_not_missing_as_well(document):
    assert len(review_job(document).errors) == 1


def test_an_inherited_mistake_is_reported_once_where_it_was_made():
    groups = [group(Name="a"), group(Name="b", Update={"MaxParallel": -1})]
    errors = review_job(job(Update={"Canary": -1}, TaskGroups=groups)).errors
    assert [(error.path, error.message) for error in errors] == [
        (("Update", "Canary"), "update: canary is -1; it cannot be negative"),
        (
            ("TaskGroups", 1, "Update", "MaxParallel"),
            'group "b", update: max_parallel is -1; it cannot be negative',
        ),
    ]


def patterns(*values):
    return [{"LTarget": "${meta.a}", "Operand": "regexp", "RTarget": value} for value in values]


TOO_MUCH = {
    "count": job(TaskGroups=[group(Name=name, Count=25_001) for name in "ab"]),
    "groups": job(TaskGroups=[group(Name=f"g{n}") for n in range(limits.MAX_GROUPS + 1)]),
    "tasks": in_group(Tasks=[task(Name=f"t{n}") for n in range(limits.MAX_TASKS_PER_GROUP + 1)]),
    "items": job(Datacenters=["a"] * (limits.MAX_JOB_ITEMS + 1)),
    "bytes": job(Datacenters=["a" * limits.MAX_JOB_BYTES]),
    "inherited meta": in_group(
        Meta={"a": "x" * 100_000}, Tasks=[task(Name=f"t{n}") for n in range(50)]
    ),
    "nesting": in_task(Config={"a": functools.reduce(lambda a, _: [a], range(5000), [])}),
    "memory": in_task(Resources={"MemoryMB": limits.MAX_RESOURCE + 1}),
    "patterns": job(Constraints=patterns(*map(str, range(limits.MAX_PATTERNS + 1)))),
    "pattern size": job(Constraints=patterns(r"\pL{1000}")),
    "errors": job(Datacenters=[""] * 1000),
}


@pytest.mark.parametrize("what", TOO_MUCH)
def test_a_job_past_a_limit_is_told_so(what):
    errors = review_job(TOO_MUCH[what]).errors
    assert "limit" in errors[-1].message
    assert len(errors) <= limits.MAX_PROBLEMS + 1


def test_warnings_have_a_limit_that_does_not_refuse_the_job():
    review = review_job(job(**{f"Key{n}": 1 for n in range(1000)}))
    assert review.job is not None
    assert len(review.warnings) == limits.MAX_PROBLEMS + 1
    assert "limit" in review.warnings[-1].message


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths(item, (*path, step))


def changed(document, path, value):
    if not path:
        return value
    result = copy.copy(document)
    result[path[0]] = changed(document[path[0]], path[1:], value)
    return result


TEXT = st.text(st.characters(), max_size=5) | st.sampled_from(["regexp", "batch", "${", "\udc80"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
VALID = msgspec.json.decode(
    msgspec.json.encode(
        decode_job(
            in_group("batch", Networks=[{"ReservedPorts": [{"Label": "a", "Value": 80}]}])
            | {"Constraints": patterns("a")}
        )
    )
)


@pytest.mark.parametrize("document", [VALID, with_every_setting(Job)], ids=["valid", "whole"])
def test_any_json_anywhere_gets_a_job_or_errors(document):
    @settings(derandomize=True, max_examples=400, deadline=None)
    @given(st.sampled_from(list(paths(document))), JSON)
    def reviewed(path, value):
        review = review_job(changed(document, path, value))
        msgspec.json.encode(review)
        assert (review.job is None) == bool(review.errors)
        if review.job:
            assert (
                review_job(msgspec.json.decode(msgspec.json.encode(review.job))).job == review.job
            )
            assert diff_jobs(None, review.job)["Type"] == "Added"

    reviewed()
