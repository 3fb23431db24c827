"""A way to etcd on which a test can hold up a request, or lose its answer."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer


@asynccontextmanager
async def relayed(config, meddle):
    """`meddle(body, send)` returns etcd's answer from `await send()`, or None to lose it."""

    async def handle(request):
        body = await request.content.read()

        async def send():
            async with session.post(f"http://{config.endpoints[0]}{request.path}", data=body) as r:
                return web.Response(status=r.status, body=await r.read())

        answer = await asyncio.shield(meddle(body, send))
        return web.Response(status=502) if answer is None else answer

    async with ClientSession() as session, RawTestServer(handle) as server:
        yield replace(config, endpoints=(f"127.0.0.1:{server.port}",))
