"""A server on loopback that says only what a test tells it to."""

import asyncio
import queue
import threading
from contextlib import contextmanager

import msgspec
from aiohttp import web

from roost.model import messages
from roost.model.messages import Assignment, Assignments, Stamp
from roost.model.record import MILLISECOND
from tests.node.samples import until

TOKEN = "the-token-of-this-cluster"


class ScriptedServer:
    def __init__(self):
        self.token, self.cluster_id, self.refusal = TOKEN, "c1", ""
        self.hellos, self.heard, self.reports = [], [], {}
        self.volumes, self.dials = {}, 0
        self.variable = (1, None)  # An index, and the items at every path.
        self.loop = asyncio.new_event_loop()
        self._links, self._answers = {}, queue.Queue()
        self._assigned, self._jobs, self._index = {}, {}, 1

    def do(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(20)

    def send(self, message):
        async def to_all():
            for link in list(self._links):
                await link.send_bytes(msgspec.msgpack.encode(message))

        self.do(to_all())

    def assign(self, job, id="a", order="run", **fields):
        self._index += 1
        self._jobs[self._index] = job
        each = Assignment(id=id, job_index=self._index, group="g", slot=0, order=order, **fields)
        self._assigned[id] = each
        self.send(self.assignments(self._index - 1, changed=(each,)))

    def forget(self, id="a"):
        self._index += 1
        del self._assigned[id]
        self.send(self.assignments(self._index - 1, removed=(id,)))

    def order(self, volume):
        self._index += 1
        self.send(self.assignments(self._index - 1, volumes=(volume,)))

    def set_variable(self, **items):
        self.variable = (self.variable[0] + 1, items)

    def skip_a_message(self):
        self._index += 1

    def assignments(self, since, **fields):
        stamp = Stamp(self.cluster_id, 0, 1, self._index)
        return Assignments(stamp=stamp, since=since, jobs=dict(self._jobs), **fields)

    def hang_up(self):
        for link in list(self._links):
            self.do(link.close())

    @contextmanager
    def frozen(self):
        thawed = threading.Event()
        self.loop.call_soon_threadsafe(thawed.wait)
        try:
            yield
        finally:
            thawed.set()

    def sees(self, status, id="a"):
        until(lambda: id in self.reports and self.reports[id].status == status)
        return self.reports[id].tasks["main"]

    def ask(self, question):
        self.send(messages.Call("call", question))
        return iter(lambda: self._answers.get(timeout=20), None)

    async def listen(self):
        app = web.Application()
        app.router.add_get(messages.LINK_PATH, self._link)
        app.router.add_get(messages.CALL_PATH, self._call)
        app.router.add_get("/v1/var/{path:.*}", self._variable)
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner

    async def _accept(self, request):
        self.dials += 1
        if request.headers["X-Nomad-Token"] != self.token:
            raise web.HTTPForbidden()
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        return socket

    async def _link(self, request):
        link = await self._accept(request)
        try:
            async for frame in link:
                message = msgspec.msgpack.decode(frame.data, type=messages.FromNode)
                for reply in self._replies(link, message):
                    await link.send_bytes(msgspec.msgpack.encode(reply))
                self.heard.append(message)
        finally:
            self._links.pop(link, None)
        return link

    def _replies(self, link, message):
        match message:
            case messages.Hello() if self.refusal:
                yield messages.Refusal(self.refusal)
            case messages.Hello():
                yield messages.Welcome(messages.PROTOCOL_VERSION, self.cluster_id, 50 * MILLISECOND)
                self._links[link] = None
                if not message.passive:
                    yield self.assignments(None, changed=tuple(self._assigned.values()))
                self.hellos.append(message)
            case messages.Resync():
                yield self.assignments(None, changed=tuple(self._assigned.values()))
            case messages.Report():
                self.reports |= {report.id: report for report in message.allocations}
                self.volumes |= {report.id: report for report in message.volumes}
                yield messages.Ack(message.sequence)

    async def _variable(self, request):
        if self.variable[0] <= int(request.query.get("index", 0)):
            await asyncio.sleep(0.05)
        index, items = self.variable
        body = {"Path": request.match_info["path"], "Namespace": "default", "Items": items}
        body |= {"CreateTime": 1, "ModifyTime": 1, "CreateIndex": 1, "ModifyIndex": index}
        headers = {"X-Nomad-Index": str(index)}
        return web.json_response(body, status=200 if items else 404, headers=headers)

    async def _call(self, request):
        socket = await self._accept(request)
        async for frame in socket:
            self._answers.put(msgspec.msgpack.decode(frame.data, type=messages.Answer))
        self._answers.put(None)
        return socket


@contextmanager
def scripted_server():
    server = ScriptedServer()
    thread = threading.Thread(target=server.loop.run_forever)
    thread.start()
    runner = server.do(server.listen())
    try:
        yield server
    finally:
        server.do(runner.cleanup())
        server.loop.call_soon_threadsafe(server.loop.stop)
        thread.join()
        server.loop.close()
