from roost.server.vitals import BOUNDS_S, Vitals


def test_a_stall_weighs_in_the_lag_by_its_length():
    vitals = Vitals()
    vitals.note_lag(-0.0004)
    vitals.note_lag(0.95)
    assert (sum(vitals.lag.counts), vitals.lag.max_s) == (11, 0.95)
    assert (vitals.lag.counts[0], vitals.lag.counts[BOUNDS_S.index(1)]) == (1, 5)
