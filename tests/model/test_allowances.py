import pytest

from roost.model.allowances import Allowances
from roost.model.container.needs import needs_of_task
from roost.model.job import Task

SHARE = {"target": "/v", "volume_options": {"driver_config": {"options": {"type": "nfs"}}}}


def unmet(config, **allowed):
    needs = needs_of_task(Task(driver="docker", config=config))
    return [need.flag for need in needs if not Allowances(**allowed).meet(need)]


@pytest.mark.parametrize(
    ("config", "flag", "allowed"),
    [
        ({"privileged": "true"}, "--allow-privileged", {"privileged": True}),
        ({"ipc_mode": "host"}, "--allow-host-namespaces", {"host_namespaces": True}),
        ({"mount": [SHARE]}, "--allow-remote-volumes", {"remote_volumes": True}),
        ({"cap_add": ["CAP_BPF"]}, "--allow-capability bpf", {"capabilities": ("all",)}),
        ({"devices": ["/dev/dri/a"]}, "--allow-device /dev/dri/a", {"devices": ("/dev/dri",)}),
        ({"volumes": ["/srv:/x"]}, "--allow-host-path /srv", {"host_paths": ("/",)}),
        ({"volumes": ["/a:/x:ro"]}, "--allow-host-path /a:ro", {"read_only_host_paths": ("/a",)}),
    ],
)
def test_each_need_names_the_flag_that_meets_it(config, flag, allowed):
    assert unmet(config) == [flag]
    assert unmet(config, **allowed) == unmet(config, privileged=True) == []


@pytest.mark.parametrize("source", ["/srv/application", "/srv/app/../other", "/srv", "/logs"])
def test_an_allowed_path_covers_only_what_lies_below_it_and_only_as_allowed(source):
    allowed = {"host_paths": ("/srv/app",), "read_only_host_paths": ("/logs",)}
    assert unmet({"volumes": [f"{source}:/x"]}, **allowed)


def test_dockers_defaults_the_tasks_own_files_and_references_need_nothing_yet():
    volumes = ["local/a:/a", "/secrets/b:/b", "/srv/${meta.c}:/c", "${meta.d}:/d"]
    assert unmet({"cap_add": ["NET_RAW"], "volumes": volumes}) == []
