"""What a million crawls cost on AWS before data transfer: counted calls at list prices.

The real handlers run in this process. Three keys crawl three sites at 50 requests a second in all,
past their free tiers, through two proxy instances. No site has a webhook. Lambda time is worked
out, not measured: 30 ms for the origin, 1 ms of our own and 15 ms for SQS in each crawl, and half
a second for each batch.
"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.feed_cost import USD_PER_GB_SECOND, _Meter, _Metered
from benchmarks.figures import Figure
from sekisho.core import jsontext
from sekisho.crawl.reconciling import LOG_LAG_S
from sekisho.sandbox.running import sandbox
from tests.support.crawl import Gateway
from tests.support.world import Deployment, World

BATCHES, CRAWLS_A_BATCH = 4, 150  # the meter's window is 3 s
CRAWLS = BATCHES * CRAWLS_A_BATCH
PROXY_S, BATCH_S = 0.046, 0.5
RECONCILE_EVERY_S = 900
LAMBDAS_OWN_LOG_BYTES = 400  # START, END and REPORT, and 26 bytes of overhead for each line
USD_PER_MILLION = {"write": 0.625, "read": 0.125, "sqs": 0.4, "invocation": 0.2, "log KB": 0.5}
ENTRANCE_USD = 1.00 + 0.10 + 1.00  # CloudFront, its function, and API Gateway


def measure() -> Iterator[Figure]:
    with (
        TemporaryDirectory() as folder,
        sandbox(Path(folder), {"Triggers": "DISABLED"}) as running,
    ):
        units, gb_seconds = _run(World(Deployment(running)))
    for kind in USD_PER_MILLION:
        yield Figure(f"crawl: {kind} units a crawl", units[kind] / CRAWLS)
    calls_usd = sum(units[kind] / CRAWLS * usd for kind, usd in USD_PER_MILLION.items())
    lambda_usd = 1e6 * gb_seconds / CRAWLS * USD_PER_GB_SECOND
    total_usd = ENTRANCE_USD + calls_usd + lambda_usd
    yield Figure("crawl: a million crawls' CloudFront and API Gateway", ENTRANCE_USD, "USD")
    yield Figure("crawl: a million crawls' calls and logs", calls_usd, "USD")
    yield Figure("crawl: a million crawls' Lambda time", lambda_usd, "USD")
    yield Figure("crawl: a million crawls", total_usd, "USD", at_most=8)


def _run(world: World) -> tuple[Counter[str], float]:
    gateway, meter, chance = Gateway(world), _Meter(), random.Random(0)
    domains = [gateway.site(f"site{number}.example").domain for number in range(3)]
    keys = [gateway.key(free_tier_limit=0, ip_rpm=10_000)[1] for _ in range(3)]
    world.clients["dynamodb"] = _Metered(world.deployment.stack.aws("dynamodb"), meter)
    world.clients["sqs"] = _Metered(world.sqs, meter)
    gateway.start(2)
    for _ in range(BATCHES):
        for _ in range(CRAWLS_A_BATCH):
            page = f"/articles/2026/05/{chance.randrange(10**6)}"
            gateway.get(page, chance.choice(keys), host=chance.choice(domains))
            world.clock.sleep(0.02)
        for function in ("meter", "webhooks"):
            # The mapping receives and deletes ten messages at a time.
            meter.units["sqs"] += 2 * -(-world.deliver(function) // 10)
    units = meter.units.copy()

    meter.units.clear()
    if world.invoke("reconcile") != {"checked": CRAWLS, "posted": 0, "holds": 0}:
        raise RuntimeError("not every crawl was billed")
    units["read"] += meter.units["read"] * (1 + LOG_LAG_S / RECONCILE_EVERY_S)
    units["invocation"] = CRAWLS + 2 * BATCHES
    logged = sum(len(jsontext.dumps(event)) + LAMBDAS_OWN_LOG_BYTES for event in gateway.logged())
    units["log KB"] = logged / 1000

    seconds = {"proxy": CRAWLS * PROXY_S, "meter": BATCHES * BATCH_S, "webhooks": BATCHES * BATCH_S}
    megabytes = {name: world.deployment.configuration(name)["MemorySize"] for name in seconds}
    return units, sum(seconds[name] * megabytes[name] / 1024 for name in seconds)
