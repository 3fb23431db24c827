"""Which nodes are asked about a tag, and what comes of their answers."""

import asyncio

import pytest
import uvloop

from roost.api import image_tags
from roost.model.commands import Unavailable
from roost.model.messages import ResolvedImage
from tests.core.test_images import NEW, service
from tests.core.world import World, on


class Nodes:
    """Each gives its answer in `says`: a digest, a refusal, or by default none at all."""

    def __init__(self):
        self.world, self.says, self.asked = World(), {}, []

    def add(self, *names, **options):
        self.world.add_nodes(*names, **{"resolves_images": True} | options)

    async def ask_for(self, request, node_id, question, kind):
        self.asked.append((node_id, question.name))
        if node_id not in self.says:
            await asyncio.Event().wait()
        if isinstance(answer := self.says[node_id], Exception):
            raise answer
        return ResolvedImage(answer)

    def resolve(self, *jobs):
        pinned, warnings = uvloop.run(image_tags.resolve_images(None, jobs))
        return [each.groups[0].tasks[0].image_digest for each in pinned], warnings


@pytest.fixture
def nodes(monkeypatch):
    nodes = Nodes()
    monkeypatch.setattr(image_tags, "ask_for", nodes.ask_for)
    monkeypatch.setattr(image_tags, "state_of", lambda request: nodes.world.state)
    monkeypatch.setattr(image_tags, "HEAD_START_S", 0.01)
    return nodes


def test_services_of_one_tag_share_one_look_up(nodes):
    nodes.add("a", "b")
    nodes.says = {"a": NEW, "b": NEW}

    assert nodes.resolve(service(), service(name="worker")) == ([NEW, NEW], {})
    assert nodes.asked == [("a", "app:1")]


def test_a_node_that_hangs_or_lacks_the_login_is_passed_over(nodes):
    nodes.add("a", "b", "c")
    nodes.says = {"b": Unavailable("the registry wants a login"), "c": NEW}

    assert nodes.resolve(service()) == ([NEW], {})


def test_a_node_that_has_pulled_for_the_service_is_asked_first(nodes):
    nodes.add(*"abcdefg")
    nodes.world.deploy(service(Constraints=on("g")))
    nodes.says = {"g": NEW}

    assert nodes.resolve(service()) == ([NEW], {})
    assert nodes.asked == [("g", "app:1")]


def test_an_older_node_a_silent_one_and_another_pools_are_not_asked(nodes):
    nodes.add("old", resolves_images=False)
    nodes.add("other", node_pool="payments")
    nodes.add("silent")
    nodes.world.silence("silent")

    assert (nodes.resolve(service()), nodes.asked) == (([""], {}), [])


def test_when_every_node_fails_the_warning_gives_a_cause_and_few_were_asked(nodes):
    nodes.add(*"abcdefg")
    nodes.says = dict.fromkeys("abcdefg", Unavailable("the registry cannot be reached"))

    digests, warnings = nodes.resolve(service())

    assert (digests, len(nodes.asked)) == ([""], 5)
    assert '"app:1": on node "a", the registry cannot be reached' in warnings["web"]


def test_the_wait_for_a_slow_registry_ends(nodes, monkeypatch):
    monkeypatch.setattr(image_tags, "PATIENCE_S", 0.05)
    nodes.add("a")

    digests, warnings = nodes.resolve(service())

    assert digests == [""]
    assert "no answer came within 0.05 s" in warnings["web"]
