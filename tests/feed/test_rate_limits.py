from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.feed.rate_limits import RateLimiter, gateway_rate, platform_rate


def test_racing_instances_never_get_the_same_turn(world):
    runtime, rate = world.runtime("courier"), gateway_rate("acme", 5)
    deadline = world.clock.deadline(60)
    with ThreadPoolExecutor(6) as pool:
        turns = sorted(pool.map(lambda _: RateLimiter(runtime).book(rate, deadline), range(30)))
    assert {round(later - earlier, 3) for earlier, later in pairwise(turns)} == {0.216}


def test_no_turn_is_booked_past_the_deadline(world):
    limiter, rate = RateLimiter(world.runtime("courier")), gateway_rate("acme", 1)
    deadline = world.clock.deadline(2)
    assert [bool(limiter.book(rate, deadline)) for _ in range(4)] == [True, True, False, False]
    assert limiter.book(rate, world.clock.deadline(3))


def test_a_request_that_is_late_for_its_turn_takes_another(world):
    limiter, rate = RateLimiter(world.runtime("courier")), gateway_rate("acme", 5)
    deadline = world.clock.deadline(60)
    turn, rivals = limiter.book(rate, deadline), limiter.book(rate, deadline)
    world.clock.sleep(0.2)
    assert limiter.wait(rate, deadline, turn)
    assert world.clock.time() > rivals + 0.2


@settings(max_examples=8)
@given(st.lists(st.sampled_from([0, 0, 0, 0, 1, 7, 70]), min_size=45, max_size=45), st.uuids())
def test_no_minute_holds_more_than_a_platforms_bound(world, pauses_s, name):
    limiter, rate = RateLimiter(world.runtime("executor")), platform_rate(str(name), 20)
    times = []
    for pause_s in pauses_s:
        world.clock.sleep(pause_s)
        assert limiter.wait(rate, world.clock.deadline(60))
        times.append(world.clock.time())
    assert all(later - earlier >= 59.999 for earlier, later in zip(times, times[20:], strict=False))
