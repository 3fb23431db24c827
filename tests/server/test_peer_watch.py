import asyncio
import socket

from roost.server.peer_watch import until_refused


def test_only_a_server_that_was_reached_and_now_refuses_is_taken_for_dead():
    async def scenario():
        loop = asyncio.get_running_loop()
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            port.setblocking(False)
            watch = asyncio.create_task(until_refused(f"http://127.0.0.1:{port.getsockname()[1]}"))
            await asyncio.sleep(0.05)  # It is refused, as behind a firewall.
            port.listen()
            for _ in range(2):
                connection, _ = await loop.sock_accept(port)
                assert not watch.done()
                connection.close()
        await watch

    asyncio.run(asyncio.wait_for(scenario(), 20))
