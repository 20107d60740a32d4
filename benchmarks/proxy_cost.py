"""What a million crawls cost on AWS before data transfer: counted calls at list prices.

The real handlers run in this process. Three keys crawl three sites at 50 requests a second in all,
past their free tiers, through two proxy instances. No site has a webhook. Lambda time is worked
out, not measured: 30 ms for the origin, 1 ms of our own, 5 ms for each write after the reply and
15 ms for SQS in each crawl, and half a second for each batch. No free tier is deducted.
"""

import random
from collections import Counter
from collections.abc import Iterator

from benchmarks.aws_costs import (
    USD_PER_LEDGER_GB_MONTH,
    Meter,
    calls_usd,
    idle_world,
    lambda_usd,
    logs_usd,
    stored_gb,
)
from benchmarks.figures import Figure
from sekisho.core.ids import new_id
from sekisho.crawl.reconciling import LOG_LAG_S
from tests.support.crawl import Gateway
from tests.support.world import World

BATCHES, CRAWLS_A_BATCH = 4, 150  # the meter's window is 3 s
CRAWLS = BATCHES * CRAWLS_A_BATCH
PROXY_S, WRITE_S, BATCH_S = 0.046, 0.005, 0.5
RECONCILE_EVERY_S = 900
ENTRANCE_USD = 1.00 + 0.10 + 1.00  # CloudFront, its function, and API Gateway


def measure() -> Iterator[Figure]:
    with idle_world() as world:
        units, costs_usd = _a_million(world, guarded=False)
        entries_gb = (
            2e6 / CRAWLS * stored_gb(world.runtime("meter", as_operator=True), "ENTRIES_TABLE")
        )
        world.deployment.wipe()
        _, guarded_usd = _a_million(World(world.deployment), guarded=True)
    for kind in ("write", "read", "sqs", "invocation"):
        yield Figure(f"crawl: {kind} units a crawl", units[kind] / CRAWLS)
    for name, usd in costs_usd.items():
        yield Figure(f"crawl: a million crawls' {name}", usd, "USD")
    yield Figure("crawl: a million crawls", sum(costs_usd.values()), "USD", at_most=8)
    yield Figure("crawl: the same, with caps and request ids", sum(guarded_usd.values()), "USD")
    yield Figure("crawl: their entries, each month", entries_gb * USD_PER_LEDGER_GB_MONTH, "USD")


def _a_million(world: World, *, guarded: bool) -> tuple[Counter[str], dict[str, float]]:
    """`guarded` gives each key a cap and each request an id."""
    units, scale = _run(world, guarded=guarded), 1e6 / CRAWLS
    # Spending is added up, or else a ticket and a hold are settled; two limits are caught up.
    writes_after_reply = (2 if guarded else 1) + 2 / 10
    seconds = {
        "proxy": CRAWLS * (PROXY_S + writes_after_reply * WRITE_S),
        "meter": BATCHES * BATCH_S,
    }
    return units, {
        "CloudFront and API Gateway": ENTRANCE_USD,
        "calls": scale * calls_usd(units, fair_queues=False),
        "Lambda time": scale * lambda_usd(world, seconds),
        "logs": scale * logs_usd(units),
    }


def _run(world: World, *, guarded: bool) -> Counter[str]:
    gateway, chance = Gateway(world), random.Random(0)
    domains = [gateway.site(f"site{number}.example").domain for number in range(3)]
    terms = {"ip_rpm": 10_000, "monthly_cap_micro_yen": 10**12 if guarded else None}
    keys = [gateway.key(free_tier_limit=0, **terms)[1] for _ in range(3)]
    meter = Meter(world)
    gateway.start(2)
    for _ in range(BATCHES):
        for _ in range(CRAWLS_A_BATCH):
            page = f"/articles/2026/05/{chance.randrange(10**6)}"
            headers = {"X-Request-Id": new_id("request")} if guarded else {}
            gateway.get(page, chance.choice(keys), headers, host=chance.choice(domains))
            world.clock.sleep(0.02)
        # The mapping receives and deletes ten messages at a time.
        meter.units["sqs"] += 2 * -(-world.deliver("meter") // 10)
    units = meter.take(invocations=CRAWLS + BATCHES)

    if world.invoke("reconcile") != {"checked": CRAWLS, "posted": 0, "holds": 0}:
        raise RuntimeError("not every crawl was billed")
    units["read"] += meter.units["read"] * (1 + LOG_LAG_S / RECONCILE_EVERY_S)
    return units
