import asyncio
from contextlib import contextmanager

from roost.model.messages import Assignments, Heartbeat, ReadHostUsage
from roost.sim.fleet import FleetConfig, Inbox, run_fleet
from tests.node.samples import shell_job, until
from tests.node.scripted_server import TOKEN, scripted_server


@contextmanager
def fleet(count, passive):
    with scripted_server() as server:
        stop = asyncio.Event()
        config = FleetConfig(server.url, TOKEN, count, 8000, 16384, racks=3, passive=passive)
        running = asyncio.run_coroutine_threadsafe(run_fleet(config, stop), server.loop)
        try:
            until(lambda: len(server.hellos) == count)
            yield server
        finally:
            server.loop.call_soon_threadsafe(stop.set)
            running.result(20)


def test_passive_nodes_join_in_racks_and_heartbeat():
    with fleet(20, passive=True) as server:
        nodes = [hello.fingerprint for hello in server.hellos if hello.passive]
        racks = {node.name: node.meta["rack"] for node in nodes}
        assert racks == {f"sim-{n}": f"r{n % 3}" for n in range(20)}
        assert len({node.id for node in nodes}) == len({node.address for node in nodes}) == 20
        until(lambda: server.heard.count(Heartbeat()) >= 20)


def test_an_active_node_pretends_to_pull_any_image_that_is_not_missing():
    with fleet(1, passive=False) as server:
        assert "docker" in server.hellos[0].fingerprint.drivers
        server.assign(shell_job(driver="docker", config={"image": "web:1"}))
        server.assign(shell_job(driver="docker", config={"image": "web:missing"}), id="b")
        server.sees("running")
        assert 'no image "web:missing"' in server.sees("failed", "b").events[1].message


def test_an_active_node_pretends_to_run_and_stop_its_tasks():
    with fleet(1, passive=False) as server:
        server.assign(shell_job())
        server.assign(shell_job(type="batch"), id="b")
        server.sees("complete", "b")
        server.sees("running")
        server.assign(shell_job(), order="stop")
        server.sees("complete")
        [failure] = server.ask(ReadHostUsage())
        assert "simulated" in failure.reason


def test_a_crowd_of_assignments_is_handed_out_in_order_over_several_turns():
    crowd = [Assignments(stamp=None, since=n, changed=(None,) * 10) for n in range(100)]

    async def hand_out():
        inbox, delivered = Inbox(), []
        for message in crowd:
            inbox.put(delivered.append, message)
        assert 0 < len(delivered) < len(crowd)
        for _ in crowd:
            await asyncio.sleep(0)
        assert delivered == crowd

    asyncio.run(hand_out())
