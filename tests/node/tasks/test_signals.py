import signal

import pytest

from roost.node.tasks.signals import signal_name, signal_number


@pytest.mark.parametrize(
    ("given", "number"),
    [
        ("SIGQUIT", signal.SIGQUIT),
        ("winch", signal.SIGWINCH),
        ("15", signal.SIGTERM),
        ("SIGRTMIN+3", signal.SIGRTMIN + 3),
        (str(signal.SIGRTMAX - 1), signal.SIGRTMAX - 1),
    ],
)
def test_an_image_may_spell_its_stop_signal_as_docker_allows(given, number):
    assert signal_number(signal_name(given)) == number


@pytest.mark.parametrize("given", ["", "0", "999", "SIG", "SIGNOPE", "-9"])
def test_anything_else_is_no_signal(given):
    assert signal_name(given) is None
