import pytest

from roost.model.job.files import Artifact, Template
from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.runner.events import (
    CancelFetch,
    FetchImage,
    Note,
    PrepareRun,
    RunLacksImage,
    RunPrepared,
    RunsListed,
    Suspend,
)
from tests.runner.bench import Bench, policy
from tests.runner.contained import ImageBench, image_job

VARIABLES = (Template(env=True),)


def test_images_are_fetched_while_it_waits_and_it_has_them_once_the_last_has_come():
    bench = ImageBench(image_job("main", "other")).order("wait")
    assert bench.fetches == ["main", "other"]
    bench.fetched("main")
    assert not bench.report.has_images
    bench.fetched("other")
    assert (bench.report.has_images, bench.status, bench.starts) == (True, "pending", [])
    bench.order("run")
    assert (len(bench.starts), len(bench.fetches)) == (2, 2)


def test_a_task_is_neither_prepared_nor_started_before_its_image_is_there():
    bench = ImageBench(image_job(templates=VARIABLES)).order("run")
    assert [type(each) for each in bench.effects] == [FetchImage]
    bench.fetched()
    assert len(bench.asked(PrepareRun)) == 1


def test_a_group_without_images_fetches_none_and_claims_none():
    bench = Bench().launch()
    assert (bench.effects, bench.reports["a"].has_images) == (bench.starts, False)


def test_a_pull_that_cannot_succeed_fails_a_waiting_allocation_at_once():
    watch = HealthWatch("w", True, SECOND, 60 * SECOND)
    bench = ImageBench(image_job("main", "other")).order("wait", watch=watch)
    bench.pull_fails()
    assert (bench.status, bench.report.has_images) == ("failed", False)
    assert bench.report.health.healthy is False
    assert bench.events()[:3] == ["Received", "Driver Failure", "Not Restarting"]
    assert bench.state().events[1].message == "No such image"
    assert (bench.asked(CancelFetch), bench.starts) == ([CancelFetch("a", "other")], [])


def test_a_pull_that_may_yet_succeed_is_tried_again_by_the_restart_policy():
    bench = ImageBench(image_job(restart=policy(attempts=1))).order("wait")
    bench.pull_fails(transient=True)
    bench.wait(3.9)
    assert (bench.status, len(bench.fetches)) == ("pending", 1)
    bench.wait(1.1)
    assert len(bench.fetches) == 2
    bench.pull_fails(transient=True)
    assert bench.status == "failed"


def test_a_task_starts_once_a_later_try_has_fetched_its_image():
    bench = ImageBench().order("run")
    bench.pull_fails(transient=True)
    bench.wait(5)
    bench.fetched()
    assert (len(bench.starts), bench.events()[-1]) == (1, "Task Setup")


def test_a_stop_cancels_the_pull_and_its_late_answer_starts_nothing():
    bench = ImageBench().order("run").order("stop")
    assert (bench.status, bench.asked(CancelFetch)) == ("complete", [CancelFetch("a", "main")])
    assert (bench.fetched().store, bench.starts) == ((), [])


def test_a_node_that_is_going_down_cancels_its_pulls():
    bench = ImageBench().order("run")
    assert bench.tell(Suspend()).effects == (CancelFetch("a", "main"),)


def test_a_new_agent_asks_again_only_for_what_had_not_come():
    bench = ImageBench(image_job("main", "other")).order("wait")
    bench.fetched("main")
    bench.crash()
    bench.tell(RunsListed(()))
    assert bench.fetches == ["other"]


def test_a_restart_needs_no_registry():
    bench = ImageBench().up()
    bench.exits(1)
    bench.wait(5)
    assert (len(bench.starts), len(bench.fetches)) == (2, 1)


def test_an_image_that_has_gone_from_the_node_is_fetched_again_at_no_cost():
    bench = ImageBench().order("run")
    bench.fetched()
    bench.tell(RunLacksImage(bench.run()))
    assert len(bench.fetches) == 2
    bench.fetched()
    assert (len(bench.starts), bench.state().restarts, bench.state().failures) == (2, 0, 0)


def test_news_of_progress_takes_the_place_of_the_last():
    bench = ImageBench().order("wait")
    for layers in range(20):
        bench.tell(Note("a", ("main",), "Driver", f"{layers} layers", supersedes=True))
    assert (bench.events(), bench.state().events[-1].message) == (
        ["Received", "Driver"],
        "19 layers",
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"config": {"load": "web.tar"}, "artifacts": (Artifact(source="http://files/web.tar"),)},
        {"config": {"image": "web:${TAG}"}, "templates": VARIABLES},
        {"config": {"auth": [{"password": "${PASSWORD}"}]}, "templates": VARIABLES},
    ],
)
def test_an_image_that_rests_on_the_tasks_files_is_fetched_after_them(settings):
    bench = ImageBench(image_job(**settings)).order("wait")
    assert (bench.report.has_images, bench.fetches) == (True, [])
    bench.order("run")
    assert (len(bench.asked(PrepareRun)), bench.fetches) == (1, [])
    bench.tell(RunPrepared(bench.run()))
    assert (bench.fetches, bench.starts) == (["main"], [])
    bench.fetched()
    assert len(bench.starts) == 1


def test_a_name_made_from_what_the_node_knows_is_fetched_early_despite_templates():
    config = {"image": "web:${NOMAD_META_tag}-${attr.cpu.arch}"}
    bench = ImageBench(image_job(config=config, templates=VARIABLES)).order("wait")
    assert bench.fetches == ["main"]


def test_a_late_fetch_takes_over_no_disk_that_is_still_in_use():
    bench = ImageBench(image_job(config={"load": "web.tar"}))
    bench.order("run", id="old").order("run", inherits=("old", "gone"))
    assert bench.asked(FetchImage)[-1].start.inherits == ("gone",)


@pytest.mark.parametrize(("own", "sent"), [("", "SIGQUIT"), ("SIGHUP", "SIGHUP")])
def test_a_task_is_stopped_with_its_images_signal_unless_it_names_its_own(own, sent):
    bench = ImageBench(image_job(kill_signal=own)).up(stop_signal="SIGQUIT").order("stop")
    assert (bench.starts[0].task.kill_signal, bench.stops[0].signal) == (sent, sent)
