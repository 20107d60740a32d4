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

from benchmarks.aws_costs import (
    IDLE_POLLS_A_MINUTE,
    USD_PER_GB_MONTH,
    USD_PER_LEDGER_GB_MONTH,
    USD_PER_MILLION,
    Meter,
    calls_usd,
    idle_world,
    lambda_usd,
    logs_usd,
    stored_gb,
)
from benchmarks.figures import Figure
from sekisho.core.batches import batched
from sekisho.feed.executor import GATHER_S
from sekisho.sandbox.deploy import PROJECT
from tests.support.feed import Feed, offer

TASKS = 100
PROVIDER_S = 20
PROMPT_CHARS = 200
ANSWER_CHARS = 3000
BACKLOG = 1000  # the default `max_backlog`

# Assumed, since only AWS could show them.
SWEEP_S = 3
COURIER_CALLS_S = 0.4  # those that do not overlap its waits, the last reply among them


def measure() -> Iterator[Figure]:
    with idle_world() as world:
        feed, parameters = Feed(world), world.deployment.stack.parameters
        executors = int(parameters["FeedExecutorsPerPlatform"])
        each_executor = int(parameters["FeedTasksPerExecutor"]) / PROVIDER_S  # tasks a second
        feed.add()
        meter = Meter(world)
        each_task = _units_a_task(feed, meter, round(each_executor * GATHER_S))
        texts_gb = _gb_a_million(feed, "FEED_TEXTS_TABLE")
        records_gb = _gb_a_million(feed, "FEED_TABLE") + _gb_a_million(feed, "ENTRIES_TABLE", 2)
        each_minute = _units_a_minute(feed, meter)
        seconds = 1e6 / (executors * each_executor)
        running_s = {
            "executor": executors * seconds,
            "poller": seconds,
            "courier": 1e6 * each_task["courier_s"],
            "sweeper": seconds / 60 * SWEEP_S,
        }
        time_usd = lambda_usd(world, running_s)

    records_usd = records_gb * USD_PER_LEDGER_GB_MONTH
    months = int(parameters["FeedRetentionDays"]) / 30
    costs_usd = {
        "calls": 1e6 * calls_usd(each_task, fair_queues=True),
        "sweeps, backlog counts and idle queues": seconds
        / 60
        * calls_usd(each_minute, fair_queues=True),
        "Lambda time": time_usd,
        "logs": 1e6 * logs_usd(each_task) + seconds / 60 * logs_usd(each_minute),
        "storage for the retention period": months * (texts_gb * USD_PER_GB_MONTH + records_usd),
    }
    for kind in USD_PER_MILLION:
        yield Figure(f"feed: {kind} units a task", each_task[kind])
    for name, usd in costs_usd.items():
        yield Figure(f"feed: a million tasks' {name}", usd, "USD")
    yield Figure("feed: a million tasks, 20 s provider", sum(costs_usd.values()), "USD", at_most=30)
    yield Figure("feed: their vouchers and entries, each month after that", records_usd, "USD")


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
    units = meter.take(invocations=len(rounds)) + Counter(unseen)
    if len(feed.billed()) != TASKS:
        raise RuntimeError("not every task was billed")
    return {kind: count / TASKS for kind, count in units.items()}


def _units_a_minute(feed: Feed, meter: Meter) -> dict[str, float]:
    world = feed.world
    feed.pull(*(offer(f"waiting-{number:08d}") for number in range(BACKLOG)))
    meter.take(invocations=0)
    world.invoke("poller")
    world.invoke("sweeper")
    mappings = sum(len(world.deployment.mappings(name)) for name in ("executor", "courier"))
    return dict(meter.take(invocations=2) + Counter(sqs=mappings * IDLE_POLLS_A_MINUTE))


def _gb_a_million(feed: Feed, table: str, copies: int = 1) -> float:
    """`copies` counts an index that holds whole items."""
    return copies * stored_gb(feed.operator, table) / TASKS * 1e6
