"""What a million tasks cost on AWS: counted calls and bytes at list prices (us-east-1, arm64).

The real handlers run in this process, as they would with a 20 s provider at the default bound:
tasks are pulled by the page, and reach the courier four at a time. Each answer is 3 KB of prose.
Then one minute's scheduled work is counted against a full backlog. Lambda time is worked out, not
measured: the executors and the poller never stop, and a courier lives for its waits on the fake
clock and an assumed time for its calls. No free tier is deducted.
"""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.feed_meter import Meter, item_bytes
from benchmarks.figures import Figure
from sekisho.core import jsontext
from sekisho.core.batches import batched
from sekisho.feed.executor import GATHER_S
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.running import sandbox
from tests.support.feed import Feed, offer
from tests.support.world import Deployment, World

TASKS = 100
PROVIDER_S = 20
PROMPT_CHARS = 200
ANSWER_CHARS = 3000
BACKLOG = 1000  # the default `max_backlog`

# Assumed, since only AWS could show them.
SWEEP_S = 3
COURIER_CALLS_S = 0.4  # those that do not overlap its waits, the last reply among them
LOG_BYTES_AN_INVOCATION = 400  # Lambda's own START, END and REPORT lines
IDLE_POLLS_A_MINUTE = 15  # for each mapping: five pollers, each waiting 20 s

USD_PER_MILLION = {"write": 0.625, "read": 0.125, "sqs": 0.5, "invocation": 0.2}  # SQS as fair
USD_PER_GB_SECOND = 0.0000133334
USD_PER_LOG_GB = 0.5 + 0.03  # taken in, and kept for a month
USD_PER_GB_MONTH = 0.25
USD_PER_RECOVERY_GB_MONTH = 0.2
ITEM_OVERHEAD_BYTES = 100


def measure() -> Iterator[Figure]:
    with (
        TemporaryDirectory() as folder,
        sandbox(Path(folder), {"Triggers": "DISABLED"}) as running,
    ):
        feed = Feed(World(Deployment(running)))
        deployment, parameters = feed.world.deployment, running.stack.parameters
        executors = int(parameters["FeedExecutorsPerPlatform"])
        each_executor = int(parameters["FeedTasksPerExecutor"]) / PROVIDER_S  # tasks a second
        feed.add()
        meter = Meter(feed.world)
        each_task = _units_a_task(feed, meter, round(each_executor * GATHER_S))
        texts_gb = _gb_a_million(feed, "FEED_TEXTS_TABLE")
        records_gb = _gb_a_million(feed, "FEED_TABLE") + _gb_a_million(feed, "ENTRIES_TABLE", 2)
        each_minute = _units_a_minute(feed, meter)
        memory_gb = {
            name: deployment.configuration(name)["MemorySize"] / 1024
            for name in ("executor", "poller", "courier", "sweeper")
        }

    seconds = 1e6 / (executors * each_executor)
    running_s = {
        "executor": executors * seconds,
        "poller": seconds,
        "courier": 1e6 * each_task["courier_s"],
        "sweeper": seconds / 60 * SWEEP_S,
    }
    gb_seconds = sum(memory_gb[name] * running_s[name] for name in memory_gb)
    log_gb = (1e6 * each_task["log_bytes"] + seconds / 60 * each_minute["log_bytes"]) / 1e9
    records_usd = records_gb * (USD_PER_GB_MONTH + USD_PER_RECOVERY_GB_MONTH)
    months = int(parameters["FeedRetentionDays"]) / 30
    costs_usd = {
        "calls": 1e6 * _usd(each_task),
        "sweeps, backlog counts and idle queues": seconds / 60 * _usd(each_minute),
        "Lambda time": gb_seconds * USD_PER_GB_SECOND,
        "logs": log_gb * USD_PER_LOG_GB,
        "storage for the retention period": months * (texts_gb * USD_PER_GB_MONTH + records_usd),
    }
    for kind in USD_PER_MILLION:
        yield Figure(f"feed: {kind} units a task", each_task[kind])
    for name, usd in costs_usd.items():
        yield Figure(f"feed: a million tasks' {name}", usd, "USD")
    yield Figure("feed: a million tasks, 20 s provider", sum(costs_usd.values()), "USD", at_most=30)
    yield Figure("feed: their vouchers and entries, each month after that", records_usd, "USD")


def _usd(units: dict[str, float]) -> float:
    return sum(units.get(kind, 0) * usd / 1e6 for kind, usd in USD_PER_MILLION.items())


def _units_a_task(feed: Feed, meter: Meter, at_a_time: int) -> dict[str, float]:
    world = feed.world
    prose = " ".join(page.read_text() for page in sorted(PROJECT.glob("docs/*.md")))
    for number in range(TASKS):
        prompt = f"{number} {prose}"[:PROMPT_CHARS]
        start = number * (len(prose) - ANSWER_CHARS) // TASKS
        feed.provider.answers[prompt] = prose[start : start + ANSWER_CHARS]
        feed.gateway.offer(offer(f"task-{number:08d}", prompt=prompt))
    feed.pull()
    waiting = [message for lane in world.sqs.messages.values() for message in lane.values()]
    for message in waiting:
        message.visible_at = math.inf
    rounds, courier_s = list(batched(waiting, at_a_time)), 0.0
    for messages in rounds:
        world.clock.sleep(GATHER_S)
        for message in messages:
            message.visible_at = 0
        world.deliver("executor")
        began = world.clock.time()
        world.deliver("courier")
        courier_s += world.clock.time() - began + COURIER_CALLS_S
    # Threads really come free one by one, and each receives; a mapping receives and deletes a call.
    unseen = {"sqs": (TASKS - len(rounds)) + 2 * len(rounds), "courier_s": courier_s}
    units = _taken(feed, meter, invocations=len(rounds)) + Counter(unseen)
    if len(feed.billed()) != TASKS:
        raise RuntimeError("not every task was billed")
    return {kind: count / TASKS for kind, count in units.items()}


def _units_a_minute(feed: Feed, meter: Meter) -> dict[str, float]:
    world = feed.world
    feed.pull(*(offer(f"waiting-{number:08d}") for number in range(BACKLOG)))
    _taken(feed, meter, invocations=0)
    world.invoke("poller")
    world.invoke("sweeper")
    mappings = sum(len(world.deployment.mappings(name)) for name in ("executor", "courier"))
    return dict(_taken(feed, meter, invocations=2) + Counter(sqs=mappings * IDLE_POLLS_A_MINUTE))


def _taken(feed: Feed, meter: Meter, *, invocations: int) -> Counter[str]:
    """What has been used since the last reading."""
    lines = feed.world.telemetry.lines
    log_bytes = len(jsontext.dumps(lines)) + invocations * LOG_BYTES_AN_INVOCATION
    units = meter.units + Counter(invocation=invocations, log_bytes=log_bytes)
    meter.units.clear()
    lines.clear()
    return units


def _gb_a_million(feed: Feed, table: str, copies: int = 1) -> float:
    """`copies` counts an index that holds whole items."""
    stored = sum(
        item_bytes(each) + ITEM_OVERHEAD_BYTES for each in feed.operator.table(table).scan()
    )
    return copies * stored / TASKS * 1e6 / 1e9
