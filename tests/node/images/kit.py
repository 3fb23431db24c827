import asyncio
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
import uvloop

from roost.node.images import ImageError, ImageRequest, Login
from tests.images import PLATFORM, PROGRAMS, BuiltImage, files_layer

LOGIN = Login("ann", 'pass:wörd "$1')
needs_tools = pytest.mark.needs_root(*PROGRAMS)


def tiny(text, platform=PLATFORM, **config):
    return BuiltImage([files_layer({"text": text})], config, platform)


def text_of(image):
    return (image.root / "text").read_text()


def fetch(store, name, *, owner=None, progress=None, **settings):
    return uvloop.run(store.fetch(ImageRequest(name, **settings), progress, owner=owner))


def failure(store, name, **settings):
    with pytest.raises(ImageError) as raised:
        fetch(store, name, **settings)
    return raised.value


def collect(store):
    return uvloop.run(store.collect())


def contents(folder):
    return sorted(path.name for path in folder.iterdir())


def running_tools():
    return [each for each in psutil.Process().children(recursive=True) if each.name() == "skopeo"]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@contextmanager
def scripted_registry(answer):
    """Yields its address. `answer(request)` writes the response, as `respond` does."""

    class Handler(BaseHTTPRequestHandler):
        def handle_one_request(self):
            if self.rfile.peek(1)[:1] != b"\x16":  # skopeo tries TLS first.
                super().handle_one_request()

        def do_GET(self):
            answer(self)

        def do_HEAD(self):
            answer(self)

        def do_POST(self):
            answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def respond(request, status, body=b"", headers=None):
    request.send_response(status)
    for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
        request.send_header(name, str(value))
    request.end_headers()
    request.wfile.write(body)
