from tests.support.showcase import Showcase
from tests.support.tour import Tour, every_route


def test_the_tour_that_the_benchmark_times_succeeds_on_every_route(world, txt):
    showcase, called = Showcase(world, crawls=20), set()

    Tour(showcase, txt, before=called.add).lap()

    assert called == every_route(showcase.runtime)
