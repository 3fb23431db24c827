from roost.model.record import HOUR, SECOND
from roost.protocol.heartbeat_timeouts import HeartbeatTimeouts


def listen(silence, seconds, talking=(), start_ns=0):
    """Tick each second; returns at which second each node was given up."""
    given_up = []
    for second in range(1, seconds + 1):
        given_up += [(node, second) for node in silence.tick(start_ns + second * SECOND)]
        for node in talking:
            silence.hear(node)
    return given_up


def having_heard(nodes):
    silence = HeartbeatTimeouts(20 * SECOND, (), 0)
    for node in nodes:
        silence.hear(node)
    return silence


def test_a_silent_node_is_given_up_once_at_the_timeout():
    assert listen(having_heard("ab"), 100, talking="a") == [("b", 20)]


def test_a_stall_of_the_server_counts_as_two_ticks():
    assert listen(having_heard("a"), 100, start_ns=HOUR) == [("a", 19)]


def test_nodes_have_longer_to_find_a_new_leader():
    assert listen(HeartbeatTimeouts(20 * SECOND, "ab", 0), 100, talking="a") == [("b", 30)]


def test_the_grace_ends_with_a_nodes_first_word():
    silence = HeartbeatTimeouts(20 * SECOND, "a", 0)
    silence.hear("a")
    assert listen(silence, 100) == [("a", 20)]


def test_most_of_a_large_cluster_is_given_up_one_a_second():
    nodes = [f"n{each}" for each in range(100)]
    given_up = listen(having_heard(nodes), 24, talking=nodes[90:])
    assert [second for _, second in given_up] == [20, 21, 22, 23, 24]


def test_a_minority_or_a_small_cluster_is_given_up_at_once():
    nodes = [f"n{each}" for each in range(100)]
    assert len(listen(having_heard(nodes), 20, talking=nodes[40:])) == 40
    assert len(listen(having_heard(nodes[:19]), 20)) == 19
