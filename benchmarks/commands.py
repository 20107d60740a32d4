"""Every command as a user runs it, at a usual size and ten times it, and every cold start.

A figure is the median of three runs, each in a new process, and includes the emulator's own time.
The stack's schedules and consumers are off, so that nothing else is running.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import typer.main

from benchmarks.figures import Figure
from benchmarks.filled_stack import FilledStack, filled_stack
from sekisho.cli.main import app
from sekisho.core.stack import LOCAL_REGION
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.running import Sandbox, sandbox
from tests.support.world import Deployment

RUNS = 3


@dataclass(frozen=True)
class Case:
    """`arguments` may name `{run}`, the run's number, and the fields of the `{stack}`."""

    command: str
    arguments: str = ""
    typed: bytes = b""
    exit_status: int = 0
    before_each: Callable[[FilledStack], None] = lambda stack: None


WITHOUT_A_STACK = ("up", "demo", "feed check")
ON_A_STACK = (
    Case("status"),
    Case("audit"),
    Case("statements"),
    Case("paid", "INV-202605-00001"),
    Case("credit", "partner:acme 1 --reason Goodwill"),
    Case("dead-letters show", "billing", before_each=FilledStack.make_dead_letters),
    Case("dead-letters redrive", "billing", before_each=FilledStack.make_dead_letters),
    Case("insights source", "meta --credentials {stack.meta_file} --base-url {stack.meta_url}"),
    Case("insights accounts"),
    Case("insights tenants"),
    Case("insights tenant", "client-0"),
    Case("insights grant", "client-0 ga4:90{run}"),
    Case("insights revoke", "client-0 ga4:90{run}"),
    Case("feed add", "{stack.partner_file}"),
    Case("feed partners"),
    Case("feed tasks"),
    Case("feed token", "acme"),
    Case("feed key", "openai", typed=b"sample-key"),
    Case("feed resolve", "acme task-{run} --drop"),
    Case("run"),  # once for each job
    Case("doctor", exit_status=1),  # it makes every check, and reports that the schedules are off
    Case("feed remove", "acme", before_each=FilledStack.add_partner),
)

_CONNECT = (
    "import time; began = time.perf_counter(); from functions.{}.handler import connect;"
    "from sekisho.core.runtime import Runtime; connect(Runtime.real());"
    "print(time.perf_counter() - began)"
)


def measure() -> Iterator[Figure]:
    if untimed := untimed_commands():
        raise SystemExit(f"{__file__} does not time: {', '.join(sorted(untimed))}")
    yield Figure("sekisho --help", _median_ms(lambda: _sekisho_ms(["--help"])), "ms", at_most=300)
    check = ["feed", "check", str(PROJECT / "examples/partners/default.toml")]
    yield Figure("sekisho feed check", _median_ms(lambda: _sekisho_ms(check)), "ms")
    yield Figure("sekisho demo", _median_ms(lambda: _sekisho_ms(["demo"])) / 1000, "s", at_most=90)
    with TemporaryDirectory() as folder:
        ready_s = _median_ms(lambda: _up_ms(folder)) / 1000
        yield Figure("sekisho up, until it is ready", ready_s, "s", at_most=20)
        with sandbox(Path(folder), {"Triggers": "DISABLED"}) as running:
            yield from _cold_starts(running)
            yield from _at_both_sizes(Deployment(running))


def untimed_commands() -> set[str]:
    def names(command, path):
        if not hasattr(command, "commands"):
            return {" ".join(path)}
        return set().union(*(names(each, [*path, name]) for name, each in command.commands.items()))

    timed = {*WITHOUT_A_STACK, *(case.command for case in ON_A_STACK)}
    return names(typer.main.get_command(app), []) - timed


def _at_both_sizes(deployment: Deployment) -> Iterator[Figure]:
    jobs = [Case(f"run {job}") for job in deployment.stack.jobs]
    cases = [each for case in ON_A_STACK for each in (jobs if case.command == "run" else [case])]
    times_ms = {}
    for scale in (1, 10):
        with filled_stack(deployment, scale, tasks_in_doubt=RUNS) as stack:
            times_ms[scale] = [_case_ms(case, stack) for case in cases]
    for case, usual_ms, larger_ms in zip(cases, times_ms[1], times_ms[10], strict=True):
        name = f"sekisho {case.command}"
        yield Figure(name, usual_ms, "ms")
        yield Figure(f"{name}, at ten times the size", larger_ms / usual_ms, "x", at_most=10)


def _case_ms(case: Case, stack: FilledStack) -> float:
    times_ms = []
    for run in range(RUNS):
        case.before_each(stack)
        arguments = [word.format(run=run, stack=stack) for word in case.arguments.split()]
        words = [*case.command.split(), *arguments, "--local", str(stack.directory)]
        times_ms.append(_sekisho_ms(words, case.typed, case.exit_status))
    return statistics.median(times_ms)


def _sekisho_ms(words: list[str], typed: bytes = b"", exit_status: int = 0) -> float:
    command = [sys.executable, "-m", "sekisho", *words]
    began = time.perf_counter()
    done = subprocess.run(command, input=typed, capture_output=True)
    elapsed_ms = (time.perf_counter() - began) * 1000
    if done.returncode != exit_status or b"Traceback" in done.stderr:
        raise SystemExit(f"sekisho {' '.join(words)}:\n{(done.stdout + done.stderr).decode()}")
    return elapsed_ms


def _up_ms(folder: str) -> float:
    command = [sys.executable, "-m", "sekisho", "up", "--dir", folder, "--json"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as up:
        ready = up.stdout.readline()
        elapsed_ms = (time.perf_counter() - began) * 1000
        up.terminate()
    if not ready:
        raise SystemExit("sekisho up did not start")
    return elapsed_ms


def _cold_starts(running: Sandbox) -> Iterator[Figure]:
    """Imports and clients, with compiled bytecode, of each function that the stack has."""
    local = {
        "AWS_ENDPOINT_URL": running.aws_endpoint_url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": LOCAL_REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    }
    for name in sorted(running.stack.resources("AWS::Lambda::Function").values()):
        function = name.removeprefix(f"{running.stack.name}-")
        variables = running.stack.configuration(function)["Environment"]["Variables"] | local
        command = [sys.executable, "-c", _CONNECT.format(function)]
        times_s = [
            float(subprocess.check_output(command, env=variables, cwd=PROJECT)) for _ in range(RUNS)
        ]
        yield Figure(f"cold start of {function}", statistics.median(times_s) * 1000, "ms")


def _median_ms(time_ms: Callable[[], float]) -> float:
    return statistics.median(time_ms() for _ in range(RUNS))
