import pytest

from roost.resolver import wire


@pytest.mark.parametrize(
    "message",
    [
        wire.Hello(3),
        wire.Applied({"a": "why"}),
        wire.Update(
            {"front": {"web": wire.Service("10.0.0.1", ["10.1.0.1"])}},
            {"a": wire.Listener("/a\n", ["front"], ["10.0.0.2"])},
        ),
    ],
)
def test_a_message_survives_the_wire(message):
    assert wire.decode(wire.encode(message)) == message


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"type": "Hello"}',
        b'{"type":"Update","zones":{"a":1},"listeners":{}}',
    ],
)
def test_anything_else_is_a_value_error(line):
    with pytest.raises(ValueError):
        wire.decode(line)


def test_resolv_conf_is_read_without_its_comments():
    conf = "# nameserver 1\nnameserver 2 # mine\nnameserver\n\nsearch a\n nameserver\t::1;\n"
    assert wire.conf_values(conf, "nameserver") == [["2"], ["::1"]]
