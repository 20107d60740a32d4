"""One platform's throughput alone, and while another platform never answers."""

from collections.abc import Iterator

from benchmarks.feed_rig import Rig, offers, rig, wait_until
from benchmarks.figures import Figure
from sekisho.sandbox.samples.provider import Behaviour, SampleProvider

TASKS = 160


def measure() -> Iterator[Figure]:
    with rig() as feed:
        _delivery_rate(feed, "warm-up", tasks=32, stalled=0)
        alone = _delivery_rate(feed, "alone", tasks=TASKS, stalled=0)
        beside = _delivery_rate(feed, "beside", tasks=TASKS, stalled=TASKS)
    yield Figure("feed: answers delivered, platform alone", alone, "/s")
    yield Figure("feed: answers delivered, another platform stalled", beside, "/s")
    yield Figure("feed: throughput kept beside a stall", 100 * beside / alone, "%", at_least=90)


def _delivery_rate(feed: Rig, name: str, *, tasks: int, stalled: int) -> float:
    healthy, stalling = SampleProvider(delay_s=2), SampleProvider()
    stalling.always(None, Behaviour.STALL)
    gateway = feed.partner(name, {"openai": healthy, "xai": stalling}, gateway_qps=50)
    gateway.offer(*offers(stalled, "xai", prefix="stalled"), *offers(tasks))
    feed.pull()
    wait_until(lambda: len(gateway.results) == tasks)
    feed.remove(name)
    if stalled and not stalling.asked:
        raise RuntimeError("the stalled platform was never asked")
    return tasks / (gateway.results[-1].at - healthy.asked[0].at)
