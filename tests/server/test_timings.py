from roost.server.timings import BOUNDS_S, Timings


def test_a_stall_weighs_in_the_lag_by_its_length():
    timings = Timings()
    timings.note_lag(-0.0004)
    timings.note_lag(0.95)
    assert (sum(timings.lag.counts), timings.lag.max_s) == (11, 0.95)
    assert (timings.lag.counts[0], timings.lag.counts[BOUNDS_S.index(1)]) == (1, 5)
