"""Every command as a user runs it, at a usual size and ten times it, and every cold start."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from sekisho.insights.administration import Administration
from sekisho.ledger.posting import Ledger
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.running import Sandbox, sandbox
from sekisho.sandbox.samples.gateways import Mishap
from tests.support.entries import crawl
from tests.support.feed import Feed, offer
from tests.support.world import Deployment, World

TASKS, CRAWLS, ACCOUNTS = 30, 2000, 10

_GROWING = ("status", "audit", "statements", "feed tasks", "feed partners", "insights tenants")
_ON_ONE_THING = (
    "run sweeper",
    "paid INV-202605-00001",
    "credit partner:acme 1 --reason Goodwill",
    "dead-letters show billing",
    "dead-letters redrive billing",
    "feed token acme",
    "insights tenant client",
    "insights grant client ga4:1",
    "insights revoke client ga4:1",
)
_CONNECT = (
    "import time; began = time.perf_counter(); from functions.{}.handler import connect;"
    "from sekisho.core.runtime import Runtime; connect(Runtime.real());"
    "print(time.perf_counter() - began)"
)


def measure() -> Iterator[Figure]:
    yield Figure("sekisho --help", _command_ms("--help", None, runs=9), "ms", at_most=300)
    partner_file = min(PROJECT.glob("examples/partners/*.toml"))
    yield Figure("sekisho feed check", _command_ms(f"feed check {partner_file}", None), "ms")
    yield Figure("sekisho demo", _command_ms("demo", None, runs=1) / 1000, "s", at_most=90)
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        with sandbox(Path(folder), {"Triggers": "DISABLED"}) as running:
            yield Figure("sandbox ready", time.perf_counter() - began, "s", at_most=20)
            yield from _on_a_stack(running, partner_file)
            yield from _cold_starts(running)
        with sandbox(Path(folder)) as running:
            yield Figure("sekisho doctor, on a cold stack", _command_ms("doctor", running, 1), "ms")


def _on_a_stack(running: Sandbox, partner_file: Path) -> Iterator[Figure]:
    deployment = Deployment(running)
    times_ms = {}
    for scale in (1, 10):
        _fill(deployment, scale)
        times_ms |= {(name, scale): _command_ms(name, running) for name in _GROWING}
    for name in _GROWING:
        yield Figure(f"sekisho {name}", times_ms[name, 1], "ms")
        growth = times_ms[name, 10] / times_ms[name, 1]
        yield Figure(f"sekisho {name}, at ten times the size", growth, "x", at_most=10)
    with_input = {
        "feed key openai": b"sample-key",
        "insights source meta --credentials -": b'{"access_token": "sample", "app_secret": "s"}',
    }
    for name in (*_ON_ONE_THING, *with_input, f"feed add {partner_file}"):
        time_ms = _command_ms(name, running, typed=with_input.get(name, b""))
        yield Figure(f"sekisho {' '.join(name.split()[:2])}", time_ms, "ms")
    for name in ("feed resolve acme task-0 --drop", "feed remove acme"):
        time_ms = _command_ms(name, running, runs=1)
        yield Figure(f"sekisho {' '.join(name.split()[:2])}", time_ms, "ms")


def _fill(deployment: Deployment, scale: int) -> None:
    deployment.wipe()
    world = World(deployment)
    feed = Feed(world)
    feed.add(gateway_qps=100)
    feed.gateway.script("task-0", Mishap.HANG_UP)
    feed.run(*(offer(f"task-{number}") for number in range(TASKS * scale)))
    accounts = ACCOUNTS * scale
    entries = [crawl(n, payee=f"site_{n % accounts}") for n in range(CRAWLS * scale)]
    Ledger(world.runtime("meter")).post(entries)
    deployment.stack.invoke("close", {})
    administration = Administration(deployment.stack)
    for number in range(accounts):
        administration.grant(f"client-{number}", [f"ga4:{number + 1}"])


def _command_ms(
    arguments: str, running: Sandbox | None, runs: int = 3, typed: bytes = b""
) -> float:
    command = [sys.executable, "-m", "sekisho", *arguments.split()]
    command += ["--local", str(running.directory)] if running else []
    times_s = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(command, input=typed, check=True, capture_output=True)
        times_s.append(time.perf_counter() - began)
    return statistics.median(times_s) * 1000


def _cold_starts(running: Sandbox) -> Iterator[Figure]:
    """Imports and clients, in a new process with compiled bytecode."""
    local = {
        "AWS_ENDPOINT_URL": running.aws_endpoint_url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": running.stack.aws("sqs").meta.region_name,
        "AWS_CONFIG_FILE": os.devnull,
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    }
    for function in sorted(path.parent.name for path in PROJECT.glob("functions/*/handler.py")):
        variables = running.stack.configuration(function)["Environment"]["Variables"] | local
        command = [sys.executable, "-c", _CONNECT.format(function)]
        runs = [
            json.loads(subprocess.check_output(command, env=variables, cwd=PROJECT))
            for _ in range(3)
        ]
        yield Figure(f"cold start of {function}", statistics.median(runs) * 1000, "ms")
