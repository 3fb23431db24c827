"""Both layouts, from files in the kernel's format: a machine has only one."""

import pytest

from roost.keeper.cgroups import Cgroup
from roost.node.drivers.cgroups import Cgroups, Counters

V1 = {
    "cpu/tasks": "",
    "pids/tasks": "",
    "memory/tasks": "",
    "memory/roost/t/cgroup.procs": "12\n0\n13\n",
    "memory/roost/t/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
    "memory/roost/t/memory.stat": "rss 1\ntotal_cache 9\ntotal_rss 4096\ntotal_mapped_file 8192\n",
    "memory/roost/calm/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n",
    "cpuacct/roost/t/cpuacct.usage": "1500000\n",
}
V2 = {
    "cgroup.controllers": "cpuset cpu io memory hugetlb pids\n",
    "roost/t/cgroup.procs": "12\n0\n13\n",
    "roost/t/memory.events": "low 0\nhigh 0\nmax 35\noom 2\noom_kill 2\noom_group_kill 0\n",
    "roost/t/memory.stat": "anon 4096\nfile 9\nkernel 7\nfile_mapped 8192\n",
    "roost/t/cpu.stat": "usage_usec 1500\nuser_usec 1000\nsystem_usec 500\n",
    "roost/calm/memory.events": "low 0\nhigh 0\nmax 35\noom 0\noom_kill 0\n",
}


def laid_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Cgroups(root)


@pytest.mark.parametrize("files", [V1, V2])
def test_processes_kills_and_usage_are_read(tmp_path, files):
    cgroups = laid_out(tmp_path, files)
    assert cgroups.missing_controllers() == []
    assert cgroups.counters("roost/t") == Counters(cpu_ns=1_500_000, rss_bytes=12288)
    assert Cgroup("t", tmp_path).pids() == [12, 13]
    starved = [Cgroup(name, tmp_path).met_memory_limit() for name in ("t", "calm", "gone")]
    assert starved == [True, False, False]


@pytest.mark.parametrize(
    ("files", "membership", "path"),
    [
        (V1, "5:pids:/\n4:memory:/roost/t\n0::/\n", "roost/t"),
        (V1, "4:memory:/user.slice\n0::/roost/t\n", None),
        (V2, "0::/roost/t\n", "roost/t"),
        (V2, "0::/system.slice/roost.service\n", None),
    ],
)
def test_only_a_containers_cgroup_is_taken_for_a_tasks(tmp_path, files, membership, path):
    assert laid_out(tmp_path, files).container_of(membership) == path


def test_a_controller_that_v2_lacks_is_named(tmp_path):
    cgroups = laid_out(tmp_path, {"cgroup.controllers": "cpuset cpu io pids\n"})
    assert cgroups.missing_controllers() == ["memory"]


def test_the_parent_goes_with_its_last_child_on_v2(tmp_path):
    laid_out(tmp_path, {"cgroup.controllers": ""})
    for name in ("roost/a", "roost/b", "other"):
        (tmp_path / name).mkdir(parents=True)
    Cgroup("a", tmp_path).remove()
    assert [each.name for each in (tmp_path / "roost").iterdir()] == ["b"]
    Cgroup("b", tmp_path).remove()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["cgroup.controllers", "other"]
