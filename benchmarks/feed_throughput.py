"""600 tasks through the sandbox, with a provider that takes 2 s and the default bound of 32."""

import time
from collections.abc import Iterator

from benchmarks.feed_rig import offers, rig, wait_until
from benchmarks.figures import Figure
from sekisho.sandbox.samples.provider import SampleProvider

TASKS = 600
PROVIDER_S = 2
BOUND = 32


def measure() -> Iterator[Figure]:
    provider = SampleProvider(delay_s=PROVIDER_S)
    with rig() as feed:
        gateway = feed.partner("bulk", {"openai": provider}, gateway_qps=50)
        gateway.offer(*offers(TASKS))
        began = time.time()
        feed.pull()
        wait_until(lambda: len(gateway.results) == TASKS)

    asking_s = provider.asked[-1].at + PROVIDER_S - provider.asked[0].at
    yield Figure("feed: 600 tasks one after another, provider time alone", TASKS * PROVIDER_S, "s")
    yield Figure("feed: 600 tasks, first question to last answer", asking_s, "s")
    yield Figure(
        "feed: 600 tasks, cold start to last delivery", gateway.results[-1].at - began, "s"
    )
    yield Figure("feed: most questions at once", provider.most_at_once, at_most=BOUND)
    share = 100 * TASKS * PROVIDER_S / BOUND / asking_s
    yield Figure("feed: asking rate, of the bound's limit", share, "%", at_least=90)
