import pytest

from roost.formats.nomad import decode_job
from roost.model.job import EphemeralDisk, Group, Job, Task, replacement_hash
from tests.formats.nomad.documents import in_group, in_task, job, task

LINUX = [{"LTarget": "${attr.kernel.name}", "RTarget": "linux"}]

REPLACING = {
    "job meta": job(Meta={"a": "1"}),
    "group meta": in_group(Meta={"a": "1"}),
    "disk": in_group(EphemeralDisk={"SizeMB": 400}),
    "port": in_group(Networks=[{"DynamicPorts": [{"Label": "http"}]}]),
    "volume": in_group(Volumes={"v": {"Type": "host", "Source": "v"}}),
    "sidecar": in_group(Services=[{"Connect": {"SidecarService": {}}}]),
    "render_templates": in_group(RestartPolicy={"RenderTemplates": True}),
    "another task": in_group(Tasks=[task(), task(Name="u")]),
    "task name": in_task(Name="u"),
    "config": in_task(Config={"command": "/bin/false"}),
    "env": in_task(Env={"A": ""}),
    "user": in_task(User="nobody"),
    "cpu": in_task(Resources={"CPU": 101}),
    "memory_max": in_task(Resources={"MemoryMaxMB": 999}),
    "logs off": in_task(LogConfig={"Disabled": True}),
    "template": in_task(Templates=[{"EmbeddedTmpl": "x", "DestPath": "a"}]),
    "vault": in_task(Vault={}),
}

IN_PLACE = {
    "priority": job(Priority=60),
    "datacenters": job(Datacenters=["dc1"]),
    "constraint": job(Constraints=LINUX),
    "affinity": in_group(Affinities=LINUX),
    "spread": in_group(Spreads=[{"Attribute": "${meta.rack}"}]),
    "count": in_group(Count=3),
    "update": in_group(Update={"MaxParallel": 2}),
    "restart": in_group(RestartPolicy={"Attempts": 1}),
    "service": in_group(Services=[{"Name": "web"}]),
    "consul": in_group(Consul={}),
    "kill": in_task(KillSignal="SIGINT", KillTimeout=1, ShutdownDelay=1),
    "log sizes": in_task(LogConfig={"MaxFiles": 2}),
    "iops": in_task(Resources={"IOPS": 2}),
    "leader": in_task(Leader=True),
}


def digest(document):
    decoded = decode_job(document)
    return replacement_hash(decoded, decoded.groups[0])


@pytest.mark.parametrize("change", REPLACING)
def test_a_change_to_what_runs_replaces(change):
    assert digest(REPLACING[change]) != digest(job())


@pytest.mark.parametrize("change", IN_PLACE)
def test_another_change_is_made_in_place(change):
    assert digest(IN_PLACE[change]) == digest(job())


def test_meta_counts_as_the_task_sees_it():
    overridden = in_task(Meta={"a": "1"}) | {"Meta": {"a": "2"}}
    assert digest(overridden) == digest(job(Meta={"a": "1"}))


def test_the_order_of_maps_and_tasks_does_not_count():
    one = [task(Config={"a": {"x": 1, "y": 2}, "b": 1}, Env={"A": "", "B": ""}), task(Name="u")]
    two = [task(Name="u"), task(Config={"b": 1.0, "a": {"y": 2, "x": 1}}, Env={"B": "", "A": ""})]
    assert digest(in_group(Tasks=one)) == digest(in_group(Tasks=two))


def test_a_setting_that_a_later_release_adds_counts_only_once_it_is_set():
    class LaterDisk(EphemeralDisk, frozen=True, kw_only=True):
        encrypted: bool = False

    def with_disk(disk):
        return replacement_hash(Job(), Group(tasks=(Task(),), ephemeral_disk=disk))

    today = EphemeralDisk(size_mb=400)
    assert with_disk(LaterDisk(size_mb=400)) == with_disk(today)
    assert with_disk(LaterDisk(size_mb=400, encrypted=True)) != with_disk(today)


def test_the_digest_is_that_of_earlier_releases():
    """If this fails, an upgrade would restart every task."""
    document = in_group(
        Networks=[{"ReservedPorts": [{"Label": "http", "Value": 80}]}],
        Tasks=[task(Env={"A": "1"}, Meta={"b": "2"}, Resources={"CPU": 20})],
    )
    assert digest(document) == "1:8312bf53991d2b99f1f9bc2a7c47cdec"
