from roost.model.messages import VolumeOrder, VolumeReport
from roost.model.volume import VolumeLease, VolumeSpec
from roost.runner.events import ChangeVolume
from tests.runner.bench import Bench, assignment

CREATE, DELETE = (VolumeOrder("v", each, VolumeSpec(name="data")) for each in ("create", "delete"))


def test_an_order_that_is_repeated_meanwhile_is_carried_out_and_reported_once():
    bench, report = Bench(), VolumeReport("v", "created", "/v")
    bench.assign(volumes=(CREATE,))
    bench.assign(volumes=(CREATE,), since=None)
    assert bench.tell(report).volumes == (report,)
    assert bench.effects == [ChangeVolume(CREATE)]


def test_a_deletion_waits_for_the_creation_whose_outcome_no_longer_matters():
    bench = Bench()
    bench.assign(volumes=(CREATE,))
    assert bench.assign(volumes=(DELETE,)).effects == ()
    actions = bench.tell(VolumeReport("v", "failed"))
    assert (actions.effects, actions.volumes) == ((ChangeVolume(DELETE),), ())


def test_a_deletion_waits_for_a_lost_holder_to_end():
    leases = (VolumeLease("data", "v", "/v", "write"),)
    bench = Bench().launch(volumes=leases)
    bench.assign(assignment(order="lost", volumes=leases), volumes=(DELETE,))
    assert ChangeVolume(DELETE) not in bench.effects
    assert ChangeVolume(DELETE) in bench.exits(0).effects
