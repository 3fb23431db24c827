import asyncio
import os
from types import SimpleNamespace

import psutil
import pytest

from roost.model.node import DriverStatus
from roost.node import fingerprint as module
from roost.node.config import NodeConfig
from roost.node.fingerprint import Facts
from roost.node.tasks.image_holds import ImageHolds
from tests.runner.test_disk import live


@pytest.fixture
def facts(tmp_path):
    config = NodeConfig("", "", tmp_path, enable_raw_exec=True)
    return Facts(config, "id", ImageHolds(config))


def test_a_machine_that_has_not_changed_gives_no_news(facts):
    before = facts.measured
    asyncio.run(facts.refresh({}))
    assert facts.measured == before


def test_memory_and_cores_that_were_added_are_offered(facts, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**40))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96))
    asyncio.run(facts.refresh({}))
    node = facts.measured
    assert (node.capacity.memory_mb, node.attributes["cpu.numcores"]) == (2**20, "96")


def test_a_driver_that_has_gone_is_withdrawn_once_no_task_uses_it(facts, monkeypatch):
    gone = SimpleNamespace(status=lambda: DriverStatus(False, False, "gone"))
    monkeypatch.setattr(module, "available_drivers", lambda *_: {"raw_exec": gone})
    asyncio.run(facts.refresh({"a": live("a")[0]}))
    assert facts.measured.drivers["raw_exec"].detected
    asyncio.run(facts.refresh({}))
    assert not facts.measured.drivers["raw_exec"].detected
