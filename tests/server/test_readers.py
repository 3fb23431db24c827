import asyncio
from types import SimpleNamespace

import pytest

from roost.server import readers


@pytest.fixture
def waited_ms(monkeypatch):
    def wait(step_ms, reading_ms):
        now_ms, waiting = 0, readers.Readers()

        async def sleep(seconds):
            nonlocal now_ms
            now_ms += round(1000 * seconds)
            if now_ms <= reading_ms:
                waiting.note_answer()

        monkeypatch.setattr(readers, "time", SimpleNamespace(monotonic=lambda: 1 + now_ms / 1000))
        monkeypatch.setattr(readers, "asyncio", SimpleNamespace(sleep=sleep))
        asyncio.run(waiting.catch_up(step_ms / 1000))
        return now_ms

    return wait


def test_the_writer_goes_on_once_readers_fall_quiet(waited_ms):
    assert waited_ms(step_ms=41, reading_ms=5) == 7


def test_readers_that_never_stop_get_half_as_long_as_the_step_took(waited_ms):
    assert waited_ms(step_ms=41, reading_ms=1000) == 21


def test_nobody_is_waited_for_after_a_short_step(waited_ms):
    assert waited_ms(step_ms=2, reading_ms=1000) == 0
