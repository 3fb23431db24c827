from tests.core.world import job

FULL = "it takes no new work until its disk has 2,048 MB free"


def test_a_node_that_is_short_of_disk_keeps_its_work_and_gets_no_more(world):
    world.add_nodes("full")
    world.deploy(job("old"))
    world.deploy(job("agent", type="system"))
    before = world.live("old"), world.live("agent")
    world.add_nodes("full", disk=0, disk_pressure=FULL)
    assert (world.live("old"), world.live("agent")) == before
    world.add_nodes("empty")
    world.deploy(job(count=3))
    assert set(world.nodes_of()) == {"empty"}


def test_work_says_that_it_waits_for_a_full_disk_and_wakes_when_there_is_room(world):
    world.add_nodes("full", disk_pressure=FULL)
    world.submit(job())
    assert "Node full: short of disk" in world.why()
    world.add_nodes("full")
    assert world.nodes_of() == ["full"]


def test_a_nodes_events_tell_when_pressure_began_and_ended(world):
    for pressure in ("", FULL, f"{FULL}; and more", ""):
        world.add_nodes("n1", disk_pressure=pressure)
    assert [each.message for each in world.state.nodes["n1"].events[1:]] == [
        f"Node is short of disk: {FULL}",
        "Node has room on its disk again",
    ]
