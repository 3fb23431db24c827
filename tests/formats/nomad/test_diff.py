import pytest

from roost.formats.nomad import decode_job, diff_jobs
from roost.model.job import Job
from tests.formats.nomad.documents import group, in_group, in_task, job, task, with_every_setting


def diff(old, new):
    return diff_jobs(old and decode_job(old), new and decode_job(new))


def task_diff(old, new):
    return diff(old, new)["TaskGroups"][0]["Tasks"][0]


def fields(part):
    return [(each["Type"], each["Name"], each["Old"], each["New"]) for each in part["Fields"]]


def test_an_unchanged_job_lists_its_groups_and_tasks_and_nothing_else():
    nothing = {"Type": "None", "Fields": None, "Objects": None}
    tasks = [{"Name": "t", "Annotations": None, **nothing}]
    groups = [{"Name": "g", "Updates": None, "Tasks": tasks, **nothing}]
    assert diff(job(), job()) == {"ID": "j", "TaskGroups": groups, **nothing}


def test_a_task_lists_only_its_changed_fields():
    found = task_diff(
        in_task(Env={"A": "17", "B": "x", "C": ""}), in_task(Env={"A": "42", "C": ""})
    )
    assert fields(found) == [("Edited", "Env[A]", "17", "42"), ("Deleted", "Env[B]", "x", "")]


def test_a_changed_block_lists_its_other_fields_for_context():
    new = in_task(Config={"command": "/bin/true", "mount": [{"readonly": True}]})
    [config] = task_diff(job(), new)["Objects"]
    assert (config["Type"], config["Name"]) == ("Edited", "Config")
    assert fields(config) == [
        ("None", "command", "/bin/true", "/bin/true"),
        ("Added", "mount[0][readonly]", "", "true"),
    ]


def test_a_list_of_text_is_compared_as_a_set():
    [found] = diff(job(Datacenters=["a", "b"]), job(Datacenters=["c", "b"]))["Objects"]
    assert fields(found) == [
        ("Deleted", "Datacenters", "a", ""),
        ("None", "Datacenters", "b", "b"),
        ("Added", "Datacenters", "", "c"),
    ]


def test_a_named_block_is_edited_and_a_nameless_one_is_exchanged():
    def version(value):
        return in_group(Constraints=[{"RTarget": value}], Services=[{"Tags": [value]}])

    objects = diff(version("a"), version("b"))["TaskGroups"][0]["Objects"]
    assert [(each["Type"], each["Name"]) for each in objects] == [
        ("Added", "Constraint"),
        ("Deleted", "Constraint"),
        ("Edited", "Service"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (None, job(), "forces create"),
        (job(), None, "forces destroy"),
        (job(), job(TaskGroups=[group(Name="h")]), "forces destroy"),
        (job(), in_task(Env={"A": "1"}), "forces create/destroy update"),
        (job(), in_group(Tasks=[task(Name="a"), task()]), "forces create/destroy update"),
        (job(), in_task(ImageDigest="sha256:1"), "forces create/destroy update"),
        (job(), in_task(KillSignal="SIGINT"), "forces in-place update"),
        (job(), in_task(LogConfig={"MaxFiles": 2}), "forces in-place update"),
    ],
)
def test_a_task_says_what_its_change_forces(old, new, effect):
    assert task_diff(old, new)["Annotations"] == [effect]


@pytest.mark.parametrize(("count", "effect"), [(3, "forces create"), (0, "forces destroy")])
def test_a_count_says_what_its_change_forces(count, effect):
    [field] = diff(job(), in_group(Count=count))["TaskGroups"][0]["Fields"]
    assert (field["New"], field["Annotations"]) == (str(count), [effect])


def test_every_block_can_be_added_and_deleted():
    whole = with_every_setting(Job)
    added, deleted = repr(diff(None, whole)), repr(diff(whole, None))
    assert "'Name': 'Upstream'" in added
    assert added.count("'Added'") == deleted.count("'Deleted'")
    assert "'Deleted'" not in added
