import pytest

from roost.formats.policy import read_policy
from roost.model.acl import (
    CreateToken,
    DeletePolicy,
    DeleteRole,
    DeleteToken,
    PolicySpec,
    PutPolicy,
    PutRole,
    RoleSpec,
    TokenSpec,
    UpdateToken,
    Workload,
)
from roost.model.commands import CollectGarbage, Refused
from roost.model.record import HOUR
from roost.server.auth import Unidentified, digest, identify
from tests.core.world import World

MANAGEMENT, READER = TokenSpec(management=True), TokenSpec(policies=("nodes",))


def policy(name="nodes", level="read", workload=None):
    text = f'node {{ policy = "{level}" }}'
    return PutPolicy(PolicySpec(name, text, read_policy(text.encode(), ""), workload=workload))


def token(name, spec=READER, **expiry):
    return CreateToken(name, digest(name), spec, **expiry)


def may(world, secret, level="read"):
    return identify(world.state, secret, world.now_ns).grants.area("node", level)


def test_a_change_to_a_policy_or_a_role_reaches_its_tokens_at_once():
    world = World()
    world.do(token("direct"), token("inherited", TokenSpec(roles=("r",))))
    assert not may(world, "direct")
    world.do(policy(), PutRole("r", RoleSpec("ops", ("nodes",)), is_new=True))
    assert may(world, "direct")
    assert not may(world, "inherited", "write")
    world.do(policy(level="write"))
    assert may(world, "inherited", "write")
    world.do(DeleteRole("r"))
    assert not may(world, "inherited")
    world.do(DeletePolicy("nodes"))
    assert not may(world, "direct")


def test_only_the_anonymous_policy_lets_in_a_request_with_no_token():
    world = World()
    with pytest.raises(Unidentified):
        may(world, "")
    world.do(policy("anonymous"))
    assert may(world, "")
    with pytest.raises(Unidentified):
        may(world, "wrong")


def test_an_expired_token_is_refused_and_an_hour_later_forgotten_even_by_a_new_leader():
    world = World()
    world.do(policy(), token("brief", lifetime_ns=HOUR))
    world.wait("59m")
    assert may(world, "brief")
    world.restart()
    world.wait("1m")
    with pytest.raises(Unidentified, match="expired"):
        may(world, "brief")
    world.wait("1h")
    assert not world.state.tokens.get("brief")


def test_a_collection_takes_only_the_tokens_that_have_expired():
    world = World()
    world.do(token("brief", lifetime_ns=HOUR), token("long", lifetime_ns=2 * HOUR))
    world.wait("61m")
    world.do(CollectGarbage())
    assert set(world.state.tokens.rows) == {world.state.cluster.id, "long"}


def test_the_last_lasting_management_token_is_neither_deleted_nor_demoted():
    world = World()
    first = world.state.cluster.id
    world.do(token("brief", MANAGEMENT, lifetime_ns=HOUR))
    for command in (DeleteToken(first), UpdateToken(first, READER)):
        with pytest.raises(Refused, match="last management token"):
            world.do(command)
    world.do(token("second", MANAGEMENT), DeleteToken(first))
    world.restart()
    assert not world.state.tokens.get(first)


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (policy("a b"), "name is up to 128"),
        (policy("self"), "cannot be named"),
        (policy(workload=Workload("default", "web", task="main")), "must name its group"),
        (policy(workload=Workload("", "web")), "must name its namespace"),
        (token("t", TokenSpec()), "at least one policy"),
        (token("t", TokenSpec(management=True, policies=("a",))), "takes no policy"),
        (token("t", expires_ns=1), "in the future"),
        (token("t", lifetime_ns=2**63), "within 100 years"),
        (PutRole("r", RoleSpec("ops", ("none",)), is_new=True), 'no policy "none"'),
        (DeleteToken("none"), "not found"),
    ],
)
def test_what_makes_no_sense_is_refused(command, error):
    with pytest.raises(Refused, match=error):
        World().do(command)
