import pytest

from sekisho.ledger.books import Books
from sekisho.ledger.crawls import crawls, page_of_crawls
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from tests.support.entries import crawl


@pytest.mark.parametrize("limit", [1, 4, 7, 21, 50])
def test_pages_of_any_size_give_each_crawl_once_and_none_is_empty(world, limit):
    runtime = world.runtime("close", as_operator=True)
    Parties(runtime).name("site_a", "news.example")
    sizes = {"one": 1, "two": 2, "many": 13, "few": 5}
    Ledger(runtime).post(
        [crawl(f"{item}{n}", item=item) for item, size in sizes.items() for n in range(size)]
    )
    lines = Books(runtime).in_period("2026-05")

    listed, after = [], ""
    while after is not None:
        page, after = page_of_crawls(runtime, lines, after, limit)
        assert len(page) == min(limit, 21 - len(listed)) > 0
        listed += page
    assert listed == [each for _, each in crawls(runtime, lines, "")]
    assert len({each.crawl_id for each in listed if each.site_domain == "news.example"}) == 21
