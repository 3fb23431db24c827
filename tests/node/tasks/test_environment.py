from pathlib import Path

import pytest
from msgspec.structs import replace

from roost.model.job import Parameterized
from roost.model.messages import Assignment
from roost.model.resources import PortLease
from roost.node.config import NodeConfig
from roost.node.tasks.environment import inherited_by_tasks, task_environment
from roost.node.tasks.folders import TaskFolders
from roost.runner.events import StartRun
from tests.node.samples import NODE, shell_job


def environment(job, *ports, node=NODE):
    assignment = Assignment(
        id="0123456789", job_index=1, group="g", slot=2, order="run", ports=ports
    )
    start = StartRun("run", assignment, job, job.groups[0].tasks[0])
    folders = TaskFolders(Path("/a/alloc"), Path("/a/main"))
    return task_environment(start, node, folders, {"HOME": "/home", "NOMAD_DC": "outer"})


def added_by(*ports, node=NODE):
    plain = environment(shell_job())
    return dict(environment(shell_job(), *ports, node=node).items() - plain.items())


def test_a_task_is_told_who_and_where_it_is():
    assert environment(shell_job()).items() >= {
        ("NOMAD_ALLOC_NAME", "web.g[2]"),
        ("NOMAD_SHORT_ALLOC_ID", "01234567"),
        ("NOMAD_DC", "dc1"),
        ("NOMAD_TASK_DIR", "/a/main/local"),
        ("HOME", "/home"),
    }


def test_a_groups_port_has_the_names_that_nomad_gives_it():
    assert added_by(PortLease("my-http", 22666, to=8080)) == {
        "NOMAD_ADDR_my_http": "192.0.2.1:22666",
        "NOMAD_ALLOC_PORT_my-http": "8080",
        "NOMAD_HOST_ADDR_my-http": "192.0.2.1:22666",
        "NOMAD_HOST_IP_my-http": "192.0.2.1",
        "NOMAD_HOST_PORT_my_http": "22666",
        "NOMAD_IP_my_http": "192.0.2.1",
        "NOMAD_PORT_my_http": "8080",
    }


def test_a_tasks_port_is_named_after_it_for_its_siblings():
    assert added_by(PortLease("p", 1, task="main"), PortLease("q", 2, task="side")) == {
        "NOMAD_ADDR_p": "192.0.2.1:1",
        "NOMAD_HOST_PORT_p": "1",
        "NOMAD_IP_p": "192.0.2.1",
        "NOMAD_IPv4_p": "192.0.2.1",
        "NOMAD_PORT_p": "1",
        "NOMAD_ADDR_side_q": "192.0.2.1:2",
        "NOMAD_IP_side_q": "192.0.2.1",
        "NOMAD_PORT_side_q": "2",
    }


def test_an_ipv6_address_is_bracketed_before_its_port():
    assert (
        added_by(PortLease("p", 1), node=replace(NODE, address="::1"))["NOMAD_ADDR_p"] == "[::1]:1"
    )


def test_the_tasks_own_meta_and_env_win_and_are_interpolated():
    job = shell_job(
        meta={"my-key": "${node.unique.name}"},
        env={"NOMAD_DC": "mine", "A": "${NOMAD_META_my_key} ${NOMAD_PORT_a-b} ${HOME} ${nope}"},
    )
    env = environment(replace(job, meta={"my-key": "job"}), PortLease("a-b", 80))
    assert (env["NOMAD_META_my_key"], env["NOMAD_META_MY_KEY"]) == ("n1", "n1")
    assert (env["NOMAD_DC"], env["A"]) == ("mine", "n1 80 /home ${nope}")


def test_a_value_may_refer_to_its_neighbour():
    job = shell_job(
        meta={"url": "http://${NOMAD_META_host}", "host": "${node.unique.name}"},
        env={"B": "<${A}>", "A": "${NOMAD_META_url}", "HOME": "${HOME}/x", "C": "${C}."},
    )
    found = [environment(job)[name] for name in ("B", "HOME", "C")]
    assert found == ["<http://n1>", "/home/x", "${C}."]


def test_a_meta_key_is_interpolated_and_cleaned_as_nomad_does():
    env = environment(shell_job(meta={"x.y z/${NOMAD_DC}": "1"}))
    assert [name for name in env if "META" in name] == [
        "NOMAD_META_X.Y_Z_DC1",
        "NOMAD_META_x.y_z_dc1",
    ]


def test_optional_meta_is_empty_unless_the_dispatch_or_the_job_sets_it():
    asks = Parameterized(meta_optional=("left-out", "given"))
    env = environment(replace(shell_job(), parameterized=asks, meta={"given": "1"}))
    assert (env["NOMAD_META_left_out"], env["NOMAD_META_given"]) == ("", "1")


@pytest.mark.parametrize(
    ("pass_env", "added"),
    [((), set()), (("JAVA_*",), {"JAVA_HOME"}), (("*",), {"JAVA_HOME", "PGPASSWORD"})],
)
def test_a_task_inherits_a_short_list_that_never_holds_a_token(pass_env, added):
    others = ["JAVA_HOME", "PGPASSWORD", "ROOST_JOIN_TOKEN", "NOMAD_TOKEN", "ROOST_STORE_PASSWORD"]
    environ = dict.fromkeys(["PATH", "LC_TIME", *others], "x") | {"COPY": "-t a-long-enough-token"}
    config = NodeConfig("", "a-long-enough-token", Path(), pass_env=pass_env)
    assert inherited_by_tasks(config, environ).keys() == {"PATH", "LC_TIME", *added}


def test_an_image_is_told_the_inner_port_of_its_port_map_and_the_outer_address():
    job = shell_job(driver="docker", config={"image": "redis", "port_map": [{"db": 6379}]})
    assert environment(job, PortLease("db", 20000, to=6379, task="main")).items() >= {
        ("NOMAD_PORT_db", "6379"),
        ("NOMAD_HOST_PORT_db", "20000"),
        ("NOMAD_ADDR_db", "192.0.2.1:20000"),
    }


def test_a_port_on_a_host_network_has_that_address():
    found = added_by(PortLease("http", 80, host_network="lan", address="10.1.0.5"))
    assert (found["NOMAD_IP_http"], found["NOMAD_HOST_ADDR_http"]) == ("10.1.0.5", "10.1.0.5:80")
