"""What a gateway sees at the default 5 requests a second, with and without batch submit."""

import time
from collections.abc import Iterator

from benchmarks.feed_rig import offers, rig, wait_until
from benchmarks.figures import Figure
from sekisho.sandbox.samples.gateways import SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider

LIMIT = 5


def measure() -> Iterator[Figure]:
    with rig(FeedRequestsPerMinute="60000") as feed:  # so that the gateway is the limit
        single = feed.partner("single", {"openai": SampleProvider()})
        single.offer(*offers(120))
        feed.pull()
        wait_until(lambda: len(single.results) >= 60)

        # The first partner still has 12 s of results waiting.
        bystander = feed.partner("bystander", {"openai": SampleProvider()})
        bystander.offer(*offers(1))
        began = time.time()
        feed.pull()
        wait_until(lambda: len(single.results) == 120 and bool(bystander.results))

        batching = {"batch": {"path": "/results"}}
        batched = feed.partner("batched", {"openai": SampleProvider()}, protocol=batching)
        batched.offer(*offers(400))
        feed.pull()
        wait_until(lambda: len(batched.results) == 400)

    first, last = single.results[0].at, single.results[-1].at
    requests = sum(first < at <= last for at in single.request_times)
    share = 100 * requests / (last - first) / LIMIT
    yield Figure("feed: gateway's request rate, of its limit", share, "%", at_least=90)
    most = max(single.most_in_a_second(), batched.most_in_a_second())
    yield Figure("feed: most requests in any second", most, at_most=LIMIT)
    yield Figure("feed: answers delivered one at a time", _rate(single), "/s")
    yield Figure("feed: answers delivered in batches", _rate(batched), "/s")
    yield Figure("feed: batch submit over single", _rate(batched) / _rate(single), "x", at_least=4)
    waited_s = bystander.results[0].at - began
    yield Figure("feed: one task's round trip beside another partner's flood", waited_s, "s")


def _rate(gateway: SampleGateway) -> float:
    return (len(gateway.results) - 1) / (gateway.results[-1].at - gateway.results[0].at)
