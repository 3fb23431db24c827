from roost.node.link.servers import MAX_LEARNED, REST_S, KnownServers

A, B, C = (f"http://{name}:4646" for name in "abc")


def test_the_last_to_welcome_goes_first_and_the_last_to_fail_goes_last():
    servers = KnownServers(f"a:4646, {B}/", [C, A])
    assert servers.to_try(0) == [A, B, C]
    servers.prefer(C)
    servers.try_last(A)
    assert servers.to_try(0) == [C, B, A]


def test_a_server_that_is_no_longer_named_is_kept_until_newer_ones_crowd_it_out():
    servers = KnownServers(A, [B, C])
    assert not servers.learn([C])
    assert servers.to_try(0) == [A, B, C]
    newer = [f"http://n{number}:4646" for number in range(MAX_LEARNED)]
    assert servers.learn(newer)
    assert servers.to_try(0) == [A, *newer]


def test_one_that_turned_the_node_away_rests_unless_it_is_the_given_one_and_all_do():
    servers = KnownServers(A, [B])
    servers.back_off(A, 0)
    assert servers.to_try(1) == [B]
    servers.back_off(B, 0)
    assert servers.to_try(1) == [A]
    assert servers.to_try(REST_S) == [A, B]


def test_a_node_with_tls_learns_no_plain_or_senseless_address():
    servers = KnownServers(A)
    servers.insist_on_tls()
    servers.learn([B, "ftp://x", "https://c:4646"])
    assert servers.to_try(0) == ["https://a:4646", "https://c:4646"]


def test_one_that_turned_the_node_away_is_tried_again_once_the_cluster_names_it():
    servers = KnownServers(f"{A},{B},{C}")
    for each in (A, B, C):
        servers.back_off(each, 0)
    servers.prefer(A)
    servers.learn([A, B])
    servers.try_last(A)
    assert servers.to_try(1) == [B, A]
