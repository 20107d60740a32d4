"""Every API route and dashboard page through the `api` handler, at two sizes, and its cold start.

A figure is this process's CPU time, which includes botocore's work but not the emulator's, whose
queries slow down as a table grows. On AWS each store call adds its round trip, so they are counted.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from sekisho.api.app import create_app
from sekisho.core.messages import Reply
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Exports
from sekisho.ledger.selection import Selection
from sekisho.sandbox.running import sandbox
from tests.support.api import key_form, site_form
from tests.support.dashboard import ROUTES, Visitor
from tests.support.name_server import name_server
from tests.support.showcase import Showcase
from tests.support.world import Deployment, World

CRAWLS, ACCOUNTS = 1000, 5
ROUNDS = 5
SIZES = {1: "usual size", 10: "10 times the size"}

COLD_START = """
import json, os, sys, time
began = time.process_time()
from functions.api.handler import connect
from sekisho.core.runtime import Runtime
from sekisho.core.stack import local_clients

endpoint_url, event = sys.argv[1], json.loads(sys.argv[2])
reply = connect(Runtime.real(os.environ, local_clients(endpoint_url)))(event, None)
assert reply["statusCode"] == 200, reply
print(time.process_time() - began)
"""


def measure() -> Iterator[Figure]:
    with TemporaryDirectory() as folder, sandbox(Path(folder), {"Triggers": "DISABLED"}) as running:
        deployment = Deployment(running)
        with name_server():
            usual, large = (timed_routes(deployment, scale) for scale in SIZES)
        for route in usual:
            for size, (cpu_ms, calls) in zip(
                SIZES.values(), (usual[route], large[route]), strict=True
            ):
                yield Figure(f"{route}, {size} ({calls} store calls)", cpu_ms, "ms")
        growth = max(large[route][0] / usual[route][0] for route in usual)
        yield Figure("worst growth of a route at 10 times the size", growth, "x", at_most=10)
        yield from cold_starts(deployment)


class Stopwatch:
    """Notes the cost of each invocation of the handler under the `route` that is set."""

    def __init__(self, world: World) -> None:
        self.route, self.samples, self._calls = "", defaultdict(list), []
        self._invoke, world.invoke = world.invoke, self._timed
        store = world.deployment.role_clients("api")("dynamodb")
        store.meta.events.register("before-call", lambda **_: self._calls.append(1))

    def _timed(self, function, event):
        self._calls.clear()
        began = time.process_time()
        reply = self._invoke(function, event)
        if self.route:
            self.samples[self.route].append(
                ((time.process_time() - began) * 1000, len(self._calls))
            )
        self.route = ""
        return reply


def timed_routes(deployment: Deployment, scale: int) -> dict[str, tuple[float, int]]:
    deployment.wipe()
    world = World(deployment)
    world.threads = ThreadPoolExecutor
    showcase = Showcase(world, CRAWLS * scale, ACCOUNTS * scale)
    world.web.hosts["bot.example"] = lambda request: Reply.of_json(200, {"keys": []})
    selection = Selection(when="2026-05", source=Source.CRAWL, payee=showcase.site["site_id"])
    ids = {
        "site_id": showcase.site["site_id"],
        "api_key_id": showcase.key["api_key_id"],
        "key_id": showcase.key["api_key_id"],
        "account": "partner:sample",
        "number": showcase.invoice,
        "crawl_id": showcase.api.get("/crawls", showcase.site["owner_token"])["items"][0][
            "crawl_id"
        ],
        "export_id": Exports(showcase.runtime).start("", selection).id,
    }
    operator, stranger = Visitor(world, showcase.api.operator), Visitor(world)
    described = create_app(showcase.runtime).openapi()["paths"]
    routes = {f"{verb.upper()} {path}" for path, verbs in described.items() for verb in verbs}
    watch = Stopwatch(world)

    def call(route, token=showcase.api.operator, body=None, **own_ids):
        method, path = route.split()
        watch.route = route
        reply = showcase.api.send(method, path[3:].format(**ids | own_ids), token, body)
        assert reply.is_success, (route, reply.text)
        return reply

    for number in range(ROUNDS):
        for route in sorted(each for each in routes if each.startswith("GET")):
            call(route, reader_of(route, showcase))
        changes(call, number)
        for path in (path for method, path in ROUTES if method == "GET"):
            watch.route = f"page {path}"
            visitor = stranger if path == "/" else operator
            assert visitor.get(path.format(**ids)).is_success, path
    assert routes <= watch.samples.keys(), routes - watch.samples.keys()
    return {route: statistics.median_low(samples) for route, samples in watch.samples.items()}


def reader_of(route: str, showcase: Showcase) -> str:
    if "/revenue/" in route or "/crawls" in route:
        return showcase.site["owner_token"]
    if route.endswith(("/usage", "/discovery")):
        return showcase.key["api_key"]
    return showcase.api.operator


def changes(call, number: int) -> None:
    """The whole life of a new site and a new key, so that each call has something to change."""
    site = call("POST /v1/sites", body=site_form(f"new-{number}.example")).json()

    def on_site(method, rest="", body=None, **ids):
        route = f"{method} /v1/sites/{{site_id}}{rest}"
        return call(route, body=body, site_id=site["site_id"], **ids)

    on_site("PATCH", body={"policy": "paywall"})
    for verb in ("verify", "token", "suspend", "activate"):
        on_site("POST", f"/{verb}")
    on_site("PUT", "/webhook", {"url": "hooks.example"})
    on_site("POST", "/webhook/rotate")
    sent = on_site("POST", "/webhook/test").json()["delivery_id"]
    on_site("POST", "/webhook/deliveries/{delivery_id}/replay", delivery_id=sent)
    on_site("POST", "/webhook/replay")
    on_site("DELETE", "/webhook")
    on_site("POST", "/close")

    key_id = call("POST /v1/api-keys", body=key_form()).json()["api_key_id"]
    for method, rest, body in (
        ("POST", "/approve", None),
        ("PATCH", "", {"monthly_cap_jpy": 100}),
        ("PUT", "/directory", {"url": "bot.example"}),
        ("DELETE", "/directory", None),
        ("POST", "/rotate", None),
        ("POST", "/revoke", None),
    ):
        call(f"{method} /v1/api-keys/{{api_key_id}}{rest}", body=body, api_key_id=key_id)
    call("POST /v1/credits", body={"account": key_id, "amount_jpy": 1, "reason": "Outage"})
    call("POST /v1/statements/{number}/paid")
    call("DELETE /v1/statements/{number}/paid")


def cold_starts(deployment: Deployment) -> Iterator[Figure]:
    """From the first import to the first reply, in a new interpreter."""
    variables = os.environ | deployment.configuration("api")["Environment"]["Variables"]
    headers = {"authorization": f"Bearer {deployment.stack.operator_token}"}
    for name, path in {"a JSON call": "/v1/sites", "the sign-in page": "/"}.items():
        http = {"method": "GET", "path": path, "sourceIp": "203.0.113.7"}
        event = json.dumps({"version": "2.0", "headers": headers, "requestContext": {"http": http}})
        command = [sys.executable, "-c", COLD_START, deployment.sandbox.aws_endpoint_url, event]
        times_s = [float(subprocess.check_output(command, env=variables)) for _ in range(3)]
        yield Figure(f"api cold start, to {name}", statistics.median(times_s) * 1000, "ms")
