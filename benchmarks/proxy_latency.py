"""What the proxy adds to a crawl, beside two other ways to build it.

The origin takes 30 ms, a DynamoDB or facilitator call 5 ms, and SQS 15 ms. The proxy has every
feature on: a paywall with path prices, the three default rate limits, a request id, a cap and a
price offer. "Added" is the handler's time beyond the median of a plain fetch of the same page, so
it includes the machine's own jitter, which the plain fetch's row shows. It covers the function
only: on AWS, CloudFront, API Gateway and the invoke add their own.
"""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from benchmarks.figures import Figure, percentile
from benchmarks.gateway.driver import DIRECT, INLINE, X402, Case, beyond_the_origin_ms
from benchmarks.gateway.standins import standins

_ROWS = {
    "45 KB, billable": (Case(), 2),
    "45 KB, free": (Case(free=True), 2),
    "45 KB, signed": (Case(signed=True), 2),
    "45 KB, 300 keys and sites": (Case(parties=300), 2),
    "1 KB": (Case(size=1000), 2),
    "4 MB": (Case(size=4_000_000), 2),
    "45 KB, instant origin": (Case(origin_ms=0, requests=400), 10),
}
_RIVALS = {"the x402 middleware": (X402, 5), "the inline recipe": (INLINE, 10)}


def measure() -> Iterator[Figure]:
    p99 = {}
    with standins() as address:
        for name, (case, most_ms) in _ROWS.items():
            p50, p99[name] = _added_ms(address, case)
            yield Figure(f"proxy added p50, {name}", p50, "ms")
            yield Figure(f"proxy added p99, {name}", p99[name], "ms", at_most=most_ms)
        for name in ("45 KB, billable", "4 MB"):
            case = _ROWS[name][0]
            jitter = _added_ms(address, replace(case, handler=DIRECT))[1]
            yield Figure(f"added p99 of a plain fetch of {case.size:,} bytes", jitter, "ms")
        for name, (handler, least) in _RIVALS.items():
            p50, theirs = _added_ms(address, Case(handler))
            yield Figure(f"added p50 of {name}", p50, "ms")
            yield Figure(f"added p99 of {name}", theirs, "ms")
            ratio = theirs / p99["45 KB, billable"]
            yield Figure(f"added p99 of {name} over the proxy's", ratio, "x", at_least=least)


def _added_ms(address: str, case: Case) -> tuple[float, float]:
    direct = _direct_ms(address, case.size, case.origin_ms)
    added = [each - direct for each in beyond_the_origin_ms(address, case)]
    return statistics.median(added), percentile(added, 99)


@cache
def _direct_ms(address: str, size: int, origin_ms: int) -> float:
    plain_fetch = Case(DIRECT, size, origin_ms, requests=60)
    return statistics.median(beyond_the_origin_ms(address, plain_fetch))
