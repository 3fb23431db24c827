import asyncio

import pytest

from roost.model.record import SECOND
from roost.sim.clock import Clock, Process, Stopwatch
from roost.sim.event_loop import EventLoop


class Machine:
    def __init__(self, pace=1):
        self.clock = Clock()
        self.process, self.time = Process(self.clock), Stopwatch(self.clock)
        self.loop = EventLoop(self.process, self.time, pace)
        self.ticks_s = []
        self.unwound = False
        self.time.start()

    async def tick(self):
        try:
            while True:
                await asyncio.sleep(10)
                self.ticks_s.append(round(self.clock.now_ns / SECOND))
        finally:
            self.unwound = True

    def run_until(self, seconds):
        while self.clock.next_ns is not None and self.clock.next_ns <= seconds * SECOND:
            self.clock.run_next()
        self.clock.now_ns = seconds * SECOND


@pytest.fixture
def machine(request):
    machine = Machine(getattr(request, "param", 1))
    machine.loop.start(machine.tick())
    yield machine
    machine.process.alive = False
    machine.loop.close()
    assert machine.unwound


@pytest.mark.parametrize(
    ("machine", "ticks_s"), [(1, [10, 20]), (0.5, [20]), (1.25, [8, 16, 24])], indirect=["machine"]
)
def test_timers_keep_the_pace_of_their_own_clock(machine, ticks_s):
    machine.run_until(25)
    assert machine.ticks_s == ticks_s


def test_a_paused_process_finds_its_timer_overdue(machine):
    machine.run_until(5)
    machine.process.paused = True
    machine.run_until(33)
    machine.process.resume()
    machine.run_until(45)
    assert machine.ticks_s == [33, 43]


def test_timers_stand_still_with_the_stopwatch(machine):
    machine.run_until(4)
    machine.time.stop()
    machine.run_until(100)
    assert machine.clock.next_ns is None
    machine.time.start()
    machine.loop.set_alarm()
    machine.run_until(110)
    assert machine.ticks_s == [106]


def test_a_dead_process_does_not_even_unwind(machine):
    machine.run_until(15)
    machine.process.alive = False
    machine.run_until(60)
    assert (machine.ticks_s, machine.unwound) == ([10], False)


def test_an_exception_in_a_task_group_ends_the_run_as_itself(machine):
    async def fail():
        raise KeyError("lost")

    async def main():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(fail())

    machine.loop.start(main())
    with pytest.raises(KeyError, match="lost"):
        machine.run_until(1)
