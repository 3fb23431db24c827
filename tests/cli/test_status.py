"""The status commands, prefixes and completion lead from a job to its allocation and node."""

import re
import subprocess

import pytest

from roost.cli.output import print_table
from tests.conformance.cluster import wait
from tests.conformance.everyday import HTTP_PORT, address
from tests.conformance.jobs import block, deployment, job, runs, update


@pytest.fixture(scope="module")
def allocation(one_node):
    one_node.submit(job("web", HTTP_PORT, update(), cpu=150))
    one_node.submit(job("web-admin", count=0))
    one_node.submit(job("worker", memory=999999))
    deployment(one_node, "web", 0)
    return one_node.running("web")[0]


def test_job_status_lists_jobs_and_shows_one(roost, allocation):
    assert re.search(r"web +service +running +1 +0", roost("job", "status").out)
    details = roost("job", "status", "web").out
    assert re.search(f"{allocation['ID'][:8]} +web.g.0. +n1 +0 +running +healthy", details)
    assert "successful" in details


def test_job_status_says_why_work_waits(roost, allocation):
    assert "999999 MB" in roost("job", "status", "wo").out


def test_alloc_status_takes_a_prefix_of_any_length(roost, one_node, allocation):
    for length in (1, 4, 9, 36):
        details = roost("alloc", "status", allocation["ID"][:length]).out
        assert address(one_node, allocation) in details
        assert "Started" in details
    assert allocation["ID"][:8] in roost("alloc", "status").out


def test_alloc_status_shows_the_results_of_checks(roost, one_node):
    check = block("check", name="door", type="tcp", interval="1s", timeout="1s")
    service = block("service", check, name="shut", provider="nomad", port="main")
    one_node.submit(job("shut", block("network", block('port "main"')), service, cpu=1))
    (shut,) = runs(one_node, "shut", 1)
    wait(lambda: re.search("shut +door +failure", roost("alloc", "status", shut["ID"]).out), "it")
    roost("job", "stop", "--purge", "shut")


def test_node_status_takes_a_name_or_an_id(roost, allocation):
    assert re.search(r"n1 +ready +dc1 .*raw_exec", roost("node", "status").out)
    for typed in ("n1", allocation["NodeID"][:5]):
        details = roost("node", "status", "--verbose", typed).out
        assert "150 of 20000 MHz allocated" in details
        assert re.search(r"kernel.name +linux", details)
        assert allocation["ID"][:8] in details


def test_json_has_the_apis_objects(roost, allocation):
    assert "web" in {each["ID"] for each in roost.json("job", "status")}
    assert roost.json("job", "status", "web")["Allocations"][0]["ID"] == allocation["ID"]
    assert roost.json("alloc", "status", allocation["ID"])["NodeName"] == "n1"
    assert roost.json("node", "status", "n1")["Node"]["ID"] == allocation["NodeID"]


@pytest.mark.parametrize(
    ("args", "sentence"),
    [
        (["job", "status", "we"], '"we" matches 2 jobs: web, web-admin'),
        (["job", "status", "wroker"], 'no job matches "wroker"; did you mean "worker"?'),
        (["job", "stop", "--yes", ""], 'no job matches ""'),
        (["alloc", "status", "web"], 'no allocation matches "web"'),
        (["node", "status", "zz"], 'no node matches "zz"'),
    ],
)
def test_a_name_must_mean_exactly_one(roost, allocation, args, sentence):
    assert roost(*args, exits=1).err == f"Error: {sentence}\n"


def test_a_name_stays_one_name_in_a_url(roost, one_node):
    name = "a/b?c=d&e#%41é"
    roost.run(job(name, count=0))
    assert roost.json("job", "status", name)["Job"]["ID"] == name
    roost("job", "stop", "--purge", name)
    wait(lambda: name not in str(one_node.get("/v1/jobs")), "the purge")


def test_a_table_lines_up_wide_characters_and_disarms_control_characters(capsys):
    print_table([{"Name": "日本", "Note": "\x1b[2J"}, {"Name": "abcde", "Note": ""}])
    assert capsys.readouterr().out == "Name   Note\n日本   \\x1b[2J\nabcde  -\n"


def completions(terminal, line):
    position = str(len(line.split(" ")) - 1)
    asking = terminal.with_env(
        _ROOST_COMPLETE="bash_complete", COMP_WORDS=line, COMP_CWORD=position
    )
    return [each.removeprefix("plain,") for each in asking().out.split()]


def test_completion_knows_commands_flags_jobs_allocations_and_nodes(roost, allocation):
    assert completions(roost, "roost job st") == ["status", "stop", "start"]
    assert completions(roost, "roost job stop --p") == ["--purge"]
    assert completions(roost, "roost job status we") == ["web", "web-admin"]
    assert completions(roost, "roost alloc logs --job wo") == ["worker"]
    assert completions(roost, "roost alloc logs ") == [allocation["ID"][:8]]
    assert completions(roost, "roost node status ") == ["n1"]


def test_completion_is_silent_without_a_server(terminal):
    assert completions(terminal.with_env(ROOST_ADDR="127.0.0.1:1"), "roost job status ") == []


def test_each_shell_gets_its_script(terminal):
    for shell in ("bash", "zsh", "fish"):
        assert f"_ROOST_COMPLETE={shell}_complete" in terminal("completion", shell).out
    script = terminal("completion", "bash").out + "\ncomplete -p roost"
    assert "_roost_completion roost" in subprocess.check_output(["bash", "-c", script], text=True)
