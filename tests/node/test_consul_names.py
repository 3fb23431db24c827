import asyncio

import dns.message
import dns.query
import dns.rcode

from roost.host.lifetime import run_until
from roost.node.config import NodeConfig
from roost.node.network.consul_names import ConsulNames
from tests.conformance.cluster import free_port, wait
from tests.conformance.jobs import block, job, stop
from tests.node.samples import linked


def test_the_machine_finds_a_service_for_as_long_as_it_runs(one_node, tmp_path):
    port = free_port()
    config = NodeConfig(
        one_node.address, one_node.token, tmp_path, stop_tasks_on_exit=True, dns=("127.0.0.1", port)
    )

    def code(name):
        query = dns.message.make_query(name, "SRV")
        return dns.query.udp(query, "127.0.0.1", 10, port).rcode()

    def use():
        wait((tmp_path / "catalogue.json").exists, "the catalogue")
        network = block("network", block('port "http"'))
        one_node.submit(job("named", network, block("service", name="named", port="http")))
        wait(lambda: code("named.service.consul") == dns.rcode.NOERROR, "the name")
        assert code("example.com") == dns.rcode.REFUSED
        stop(one_node, "named")
        wait(lambda: code("named.service.consul") == dns.rcode.NXDOMAIN, "the name to go")

    async def serve():
        async with linked(one_node.address, one_node.token) as contact:
            await run_until(ConsulNames(config, contact, {}).keep_up(), asyncio.to_thread(use))

    asyncio.run(serve())


def test_a_node_without_an_asker_leaves_the_server_alone(tmp_path):
    async def connections():
        made = []
        async with await asyncio.start_server(lambda *_: made.append(1), "127.0.0.1") as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with linked(address, "token") as contact:
                names = ConsulNames(NodeConfig(address, "token", tmp_path), contact, {})
                names.wake()
                await run_until(names.keep_up(), asyncio.sleep(0.3))
        return made

    assert asyncio.run(connections()) == []
    assert not any(tmp_path.iterdir())
