import pytest

from tests.support.feed import Feed


@pytest.fixture
def feed(world):
    """The partner `acme`, on the default protocol."""
    feed = Feed(world)
    feed.add()
    return feed
