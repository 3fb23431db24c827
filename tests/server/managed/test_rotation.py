"""Rotations among servers that run their own etcd."""

from tests.conformance.cluster import wait
from tests.servers import until_more


def test_servers_join_after_a_rotation_and_removing_a_dead_one_lets_the_next_finish(servers):
    def key(host):
        return (servers.data(host) / "root-key").read_text()

    servers.write("a", "before")
    servers.roost("a", "keyring", "rotate")
    servers.roost("a", "authority", "rotate")
    servers.join("b", "a")
    servers.join("c", "a")
    old = key("c")

    with servers.constant_writes() as acknowledged:
        servers.agents.pop("c").kill()
        said = servers.roost("b", "keyring", "rotate", "--wait", "100ms", exits=3)
        assert f"{servers.name('c')} lacks the new key" in said
        servers.until_members("b", alive="ab", failed="c")
        assert key("a") == key("b") == old

        servers.roost("b", "server", "remove", servers.name("c"))
        status = "/v1/operator/keyring/rotation"
        wait(lambda: servers.ask("b", "GET", status)["Stage"] == "done", "the rotation to finish")
        wait(lambda: key("a") == key("b") != old, "both to have the new key")
        until_more(acknowledged)
    assert servers.variables("b") >= {"before", *acknowledged}
    assert servers.ask("b", "GET", "/v1/var/before")["Items"] == {"path": "before"}
