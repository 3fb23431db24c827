"""Lengths of time, in nanoseconds. Apart from `record`, so that a command needs no msgspec."""

MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
