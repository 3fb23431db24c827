import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.model.duration import format_duration, parse_duration
from roost.model.record import HOUR, MILLISECOND, MINUTE, SECOND


@pytest.mark.parametrize(
    ("text", "duration_ns", "printed"),
    [
        ("0", 0, "0s"),
        ("30s", 30 * SECOND, "30s"),
        ("90m", HOUR + 30 * MINUTE, "1h30m0s"),
        ("1h5s", HOUR + 5 * SECOND, "1h0m5s"),
        ("+1.5s", 1500 * MILLISECOND, "1.5s"),
        (".25s", 250 * MILLISECOND, "250ms"),
        ("-2.m", -2 * MINUTE, "-2m0s"),
        ("1500ns", 1500, "1.5\N{MICRO SIGN}s"),
        ("1us1ns", 1001, "1.001\N{MICRO SIGN}s"),
    ],
)
def test_a_duration_is_read_and_printed(text, duration_ns, printed):
    assert parse_duration(text) == duration_ns
    assert format_duration(duration_ns) == printed


@pytest.mark.parametrize(
    "text", ["", "-", "5", "s", ".s", "1d", "1 s", "1s ", "1s5", "1e3s", "--1s"]
)
def test_other_text_is_refused_with_the_units(text):
    with pytest.raises(ValueError, match="the units are"):
        parse_duration(text)


def test_a_duration_past_64_bits_is_refused():
    with pytest.raises(ValueError, match="limit"):
        parse_duration("3000000h")


@settings(derandomize=True)
@given(st.integers(1 - 2**63, 2**63 - 1))
def test_what_is_printed_reads_back(duration_ns):
    assert parse_duration(format_duration(duration_ns)) == duration_ns
