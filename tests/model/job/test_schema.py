import json
import subprocess

import msgspec
import pytest

from roost.model.job import Group, Job, Resources, Task
from roost.model.job.schema import Shape, label_of, settings
from tests.formats.nomad.documents import with_every_setting


@pytest.mark.parametrize(
    ("block", "field", "hcl", "key", "shape", "item", "is_duration"),
    [
        (Task, "kill_timeout_ns", "kill_timeout", "KillTimeout", Shape.ONE, int, True),
        (Task, "config", "config", "Config", Shape.MAP, object, False),
        (Resources, "memory_mb", "memory", "MemoryMB", Shape.ONE, int, False),
        (Job, "groups", "group", "TaskGroups", Shape.LIST, Group, False),
        (Job, "parent_id", None, "ParentID", Shape.ONE, str, False),
    ],
)
def test_one_declaration_gives_all_names(block, field, hcl, key, shape, item, is_duration):
    [found] = [setting for setting in settings(block) if setting.field == field]
    assert (found.hcl, found.json, found.shape, found.item) == (hcl, key, shape, item)
    assert found.is_duration == is_duration


def test_a_block_knows_its_label():
    assert label_of(Job).field == "id"
    assert label_of(Resources) is None


def test_every_setting_survives_storage():
    document = with_every_setting(Job)
    stored = msgspec.json.encode(msgspec.convert(document, Job))
    assert json.loads(stored) == document


def lost(ours, theirs, path=""):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return [p for key in ours for p in lost(ours[key], theirs.get(key), f"{path}.{key}")]
    if isinstance(ours, list) and theirs:
        return lost(ours[0], theirs[0], path)
    return [] if ours == theirs else [path]


@pytest.mark.needs_nomad
def test_nomad_knows_every_setting_but_roosts_own_by_the_same_name_and_type():
    document = {"Job": with_every_setting(Job)}
    argv = ["nomad", "job", "run", "-output", "-json", "-"]
    echoed = subprocess.check_output(argv, input=json.dumps(document), text=True)
    unknown = {path.rpartition(".")[2] for path in lost(document, json.loads(echoed))}
    assert unknown == {
        *("DependsOn", "Rollback", "MayFinish", "Order", "Aliases", "Provision"),
        *("Address", "Subpath"),
        *("OnUnhealthy", "BindSources", "ImageDigest", "Protocol", "Count", "Backup"),
    }
