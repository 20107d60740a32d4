"""The `api` handler: every route, dashboard page and form at two sizes, and its cold start.

A figure is this process's CPU time, which includes botocore's work but not the emulator's, whose
queries slow down as a table grows. On AWS each store call adds its round trip, so they are counted.
A form is timed up to its redirect. The five seconds that a new cap waits pass on a fake clock.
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

from benchmarks.figures import Figure
from tests.support.name_server import name_server
from tests.support.showcase import Showcase
from tests.support.tour import Tour, every_route
from tests.support.world import Deployment, World, paused_stack

CRAWLS, ACCOUNTS = 1000, 5
LAPS = 5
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
    with paused_stack() as deployment:
        with name_server() as txt:
            usual, large = (timed_routes(deployment, scale, txt) for scale in SIZES)
        for route in usual:
            for size, (cpu_ms, calls) in zip(
                SIZES.values(), (usual[route], large[route]), strict=True
            ):
                yield Figure(f"{route}, {size} ({calls} store calls)", cpu_ms, "ms")
        growth = max(large[route][0] / usual[route][0] for route in usual)
        yield Figure("worst growth of a route at 10 times the size", growth, "x", at_most=10)
        yield from cold_starts(deployment)


class Stopwatch:
    """Notes the CPU time and the store calls of the handler's invocations, by route."""

    def __init__(self, world: World) -> None:
        self._route, self.samples, self._calls = "", defaultdict(list), []
        self._invoke, world.invoke = world.invoke, self._timed
        store = world.deployment.role_clients("api")("dynamodb")
        store.meta.events.register("before-send", lambda **_: self._calls.append(1))

    def time_next(self, route: str) -> None:
        self._route = route

    def _timed(self, function, event):
        self._calls.clear()
        began = time.process_time()
        reply = self._invoke(function, event)
        cpu_ms = (time.process_time() - began) * 1000
        if self._route:
            self.samples[self._route].append((cpu_ms, len(self._calls)))
        self._route = ""
        return reply


def timed_routes(
    deployment: Deployment, scale: int, txt: dict[str, list[str]]
) -> dict[str, tuple[float, int]]:
    """The median of each route's CPU time in ms, with that request's store calls."""
    deployment.wipe()
    world = World(deployment)
    world.threads = ThreadPoolExecutor
    showcase = Showcase(world, CRAWLS * scale, ACCOUNTS * scale)
    watch = Stopwatch(world)
    tour = Tour(showcase, txt, before=watch.time_next)
    for _ in range(LAPS):
        tour.lap()
    if untimed := every_route(showcase.runtime) - watch.samples.keys():
        raise SystemExit(f"not timed; add to tests/support/tour.py: {', '.join(sorted(untimed))}")
    return {route: statistics.median_low(watch.samples[route]) for route in sorted(watch.samples)}


def cold_starts(deployment: Deployment) -> Iterator[Figure]:
    """From the first import to the first reply, in a new interpreter."""
    variables = os.environ | deployment.configuration("api")["Environment"]["Variables"]
    headers = {"authorization": f"Bearer {deployment.stack.operator_token}"}
    for name, path in {"a JSON call": "/v1/sites", "the sign-in page": "/"}.items():
        http = {"method": "GET", "path": path, "sourceIp": "203.0.113.7"}
        event = json.dumps({"version": "2.0", "headers": headers, "requestContext": {"http": http}})
        command = [sys.executable, "-c", COLD_START, deployment.sandbox.aws_endpoint_url, event]
        times_s = [float(subprocess.check_output(command, env=variables)) for _ in range(7)]
        yield Figure(f"api cold start, to {name}", statistics.median(times_s) * 1000, "ms")
