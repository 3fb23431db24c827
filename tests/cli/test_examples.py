"""Each example runs without a warning, and does what it says."""

import contextlib
import re

import pytest

from tests.cli.terminal import EXAMPLES
from tests.conformance.cluster import wait
from tests.conformance.everyday import fetch


@contextlib.contextmanager
def running(terminal, example, *flags):
    with terminal.background("dev", "--bind", "127.0.0.1:0", *flags, EXAMPLES / example) as dev:
        dev.prints("Press Ctrl-C")
        assert not re.search("(?i)warning|error", dev.printed), dev.printed
        yield dev.printed
    dev.exits(0)


def pages(printed):
    urls = re.findall(r"http +(http://\S+)", printed)
    return [wait(lambda url=url: fetch(url), url).partition(" on ")[0] for url in urls]


def test_every_job_file_has_a_test_here():
    names = {path.name.partition(".")[0] for path in EXAMPLES.glob("*.hcl")}
    assert all(any(test.startswith(f"test_{name}_") for test in globals()) for name in names)


def test_web_answers_from_three_replicas_before_and_after_an_update(terminal):
    with running(terminal, "web.nomad.hcl") as printed:
        assert pages(printed) == [f"Hello from web.server[{index}]" for index in range(3)]
        updated = terminal("job", "run", "--var", "greeting=Ahoy", EXAMPLES / "web.nomad.hcl").out
        assert pages(updated) == [f"Ahoy from web.server[{index}]" for index in range(3)]
        # Here, since these tests are also run against an installed wheel.
        ui, token = re.search(r"(http://\S+/ui/)#token=(\S+)", printed).groups()
        assert f"NOMAD_TOKEN={token}" in printed
        assert "<title>Roost" in fetch(ui)
        assert "export" in fetch(f"{ui}static/vendor/preact.js")


def test_batch_counts_the_primes_below_40000(terminal):
    with running(terminal, "batch.nomad.hcl"):
        shards = [terminal("alloc", "logs", a["ID"]).out for a in terminal.json("alloc", "status")]
    assert sum(int(shard.split()[0]) for shard in shards) == 4203


def test_workers_has_a_group_for_each_queue(terminal):
    def counts():
        groups = terminal.json("job", "status", "workers")["Summary"]["Summary"]
        return {name: group["Running"] for name, group in groups.items()}

    with running(terminal, "workers.nomad.hcl"):
        assert counts() == {"mail": 1, "thumbnails": 2}
        production = ("--var-file", EXAMPLES / "workers.vars.hcl")
        terminal("job", "run", *production, EXAMPLES / "workers.nomad.hcl")
        assert counts() == {"mail": 2, "reports": 1, "thumbnails": 2}
        assert "polling production/" in terminal("alloc", "logs", "--job", "workers").out


def test_agent_tries_a_new_version_as_a_canary_until_it_is_promoted(terminal):
    with running(terminal, "agent.nomad.hcl"):
        terminal("job", "run", "--var", "interval=5", EXAMPLES / "agent.nomad.hcl", exits=3)
        assert "is running, with 1 allocation" in terminal("deployment", "promote", "agent").out
        assert "every 5 s" in terminal("alloc", "logs", "--job", "agent").out


@pytest.mark.needs_root("nft", "busybox", "runc crun")
def test_shop_answers_on_every_node_with_word_from_its_other_service(terminal, lab):
    roost = terminal.with_env(ROOST_ADDR=lab.address, ROOST_TOKEN=lab.token)
    lab.add_nodes("a", "b")
    roost("network", "create", "shop")
    assert roost("job", "run", EXAMPLES / "shop.nomad.hcl").err == ""
    for host in lab.hosts.addresses.values():
        page = wait(lambda host=host: fetch(f"http://{host}:8080/"), f"the page at {host}")
        assert re.fullmatch(r"shop.front.[01]. heard: shop.stock.[01]. has 7 perches\s*", page)


def test_ledger_finds_its_file_again_after_a_stop(terminal, tmp_path):
    (tmp_path / "books").mkdir()
    with running(terminal, "ledger.nomad.hcl", "--host-volume", "ledger=books"):
        terminal("job", "stop", "ledger")
        terminal("job", "run", EXAMPLES / "ledger.nomad.hcl")
        assert terminal("alloc", "logs", "--job", "ledger").out == "start number 2\n"
    assert len((tmp_path / "books" / "starts").read_text().split()) == 2


def test_report_is_addressed_from_a_variable_when_it_is_forced(terminal):
    with running(terminal, "report.nomad.hcl") as printed:
        assert re.search(r"next run is at \S+ 0(2:30|3:00):00 CES?T", printed)
        terminal("var", "put", "nomad/jobs/report", "to=ops@example.com")
        run = terminal.json("job", "periodic", "force", "report")["JobID"]
        message = terminal("alloc", "logs", "--job", run).out
        assert message == "To: ops@example.com\nAll is well in dc1.\n"
        assert re.search(rf"{run} +complete", terminal("job", "status", "report").out)
