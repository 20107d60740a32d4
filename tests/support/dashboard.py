"""The dashboard in the world, for a client that keeps cookies and sends forms."""

import asyncio
import html
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx

from sekisho.api.dashboard.app import PAGES
from sekisho.core.messages import Reply
from sekisho.sandbox.serving import serve
from tests.support.api import world_transport

ROUTES = [
    (method, route.path)
    for module in PAGES
    for route in module.router.routes
    for method in route.methods
]


class Visitor:
    def __init__(self, world, token=None, language="en"):
        self.client = httpx.Client(
            base_url="https://api.example",
            transport=world_transport(world),
            headers={"Accept-Language": language},
            follow_redirects=True,
        )
        self.get("/")
        if token:
            self.post("/sign-in", token=token)

    def get(self, path, **options):
        return self._seen(self.client.get(path, **options))

    def post(self, path, fields=(), /, **more):
        return self._seen(self.client.post(path, data={"csrf": self.csrf, **dict(fields), **more}))

    def _seen(self, reply):
        if found := re.search(r'name="csrf" value="(\w+)"', reply.text):
            self.csrf = found[1]
        return reply


def words(reply):
    """What a person reads in the page's main part."""
    main = reply.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


@contextmanager
def served(world):
    """The world's API on loopback, for a browser. Like Lambda, it has one thread and one loop."""
    transport, loop = world_transport(world), asyncio.new_event_loop()

    def app(request):
        sent = httpx.Request(
            request.method, request.url, headers=request.headers, content=request.body
        )
        reply = thread.submit(transport.handle_request, sent).result()
        return Reply(reply.status_code, reply.headers.multi_items(), reply.read())

    thread = ThreadPoolExecutor(1, initializer=asyncio.set_event_loop, initargs=(loop,))
    with closing(loop), thread, serve(app) as url:
        yield url
