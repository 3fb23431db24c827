"""The names of this machine's signals, with real-time ones spelled as Docker spells them."""

import signal

_NUMBERS: dict[str, int] = {
    **signal.Signals.__members__,
    **{f"SIGRTMIN+{n}": signal.SIGRTMIN + n for n in range(1, 16)},
    **{f"SIGRTMAX-{n}": signal.SIGRTMAX - n for n in range(1, 15)},
}


def signal_number(name: str) -> int | None:
    return _NUMBERS.get(name.upper())


def is_signal(name: str) -> bool:
    return signal_number(name) is not None


def signal_name(given: str) -> str | None:
    """From a number, or from a name in either case and with or without its SIG."""
    if given.isdecimal():
        return next((name for name, number in _NUMBERS.items() if number == int(given)), None)
    name = f"SIG{given.upper().removeprefix('SIG')}"
    return name if name in _NUMBERS else None
