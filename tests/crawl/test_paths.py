import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.core.settings import Settings
from sekisho.crawl import paths
from sekisho.crawl.crawlers import CrawlerType
from sekisho.crawl.pricing import Tariff
from sekisho.crawl.sites import PathPrice, Site

TARIFF = Tariff.of(
    Settings(
        {
            "CRAWL_PRICE_JPY": "0.000005",
            "CRAWL_MULTIPLIERS": "1,1,1",
            "PUBLISHER_SHARE_PERCENT": "70",
        }
    )
)
RULES = (
    PathPrice("/premium/*", 50),
    PathPrice("/premium/sample$", 2),
    PathPrice("/free/", 0),
    PathPrice("/*.pdf$", 20),
    PathPrice("/report/$", 30),
    PathPrice("/特集/", 40),
    PathPrice("/news/", 7),
    PathPrice("/news/", 8, "perplexity"),
)


def price(path, model="openai_gpt"):
    blank = dict.fromkeys(["id", "created_at", "domain", "origin", "owner_email", "plan", "status"])
    site = Site(**blank, token_hash="", path_prices=RULES)
    return TARIFF.price_for(site, model, CrawlerType.LEARNING, path)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/other", 5),
        ("/free/", 0),
        ("/free/a%20b", 0),
        ("/fr%65e/a", 0),
        ("/premium/sample", 2),
        ("/premium/samples", 50),
        ("/a/b.pdf", 20),
        ("/a/b.pdfs", 5),
        ("/news/a", 7),
    ],
)
def test_the_longest_pattern_sets_the_price(path, expected):
    assert price(path) == expected


def test_a_models_own_path_price_comes_first():
    assert price("/news/a", "perplexity") == 8


@pytest.mark.parametrize(
    ("path", "least"),
    [
        *(
            (path, 50)
            for path in [
                "//premium/a",
                "/PREMIUM/a",
                "/%70remium/a",
                "/%2570remium/a",
                "/premium%2Fa",
                "/premium\\a",
                "/premium;x/a",
                "/premium./a",
                "/premium",
                "/free/../premium/a",
                "/free/%2e%2e/premium/a",
                "/free//../premium/a",
                "/free/..;/premium/a",
                "/free/..%5Cpremium/a",
                "/premium/a/../../free/x",
                "/free/../premium/a%2F..%2F..%2Ffree/x",
            ]
        ),
        *((f"/a/b.{end}", 20) for end in ["PDF", "pdf/", "pdf;x", "pdf.", "pdf%20", "pdf%00.txt"]),
        ("/report", 30),
        ("/report/index.html", 30),
        (quote("/特集/a").lower(), 40),
        ("/FREE/a", 5),
        ("/free/../other", 5),
    ],
)
def test_no_spelling_of_a_path_is_cheaper_than_its_page(path, least):
    assert price(path) >= least


@pytest.mark.parametrize(
    "path",
    [
        "/robots.txt",
        "/%72obots.txt",
        "/sitemap.xml",
        "/sitemap_index.xml",
        "/post-sitemap2.xml.gz",
        "/sitemaps/2026/05.xml",
        "/security.txt",
        "/.well-known/a/b%20c",
    ],
)
def test_free_files_are_asked_for_as_they_were_spelled(path):
    assert paths.free_spelling(path) == path


@pytest.mark.parametrize(
    "path",
    [
        "/robots.txt.bak",
        "/robots.txt/",
        "/robots.txt%0A",
        "/a/robots.txt",
        "/sitemap-of-my-life.html",
        "/.well-known-not/a",
        "/.well-known/../a",
        "/.well-known/%252e%252e/a",
        "/.well-known/..%5Ca",
        "/.well-known/.. /a",
    ],
)
def test_look_alikes_of_free_files_are_not_free(path):
    assert paths.free_spelling(path) is None


PIECES = ["/", "/", "..", ".", "%2e", "%2F", "%25", "%5C", ";", "\\", "%", "%00", "%ff", "a"]
spellings = st.lists(st.sampled_from([*PIECES, ".well-known/", "robots.txt"]), max_size=10)


@settings(max_examples=1000)
@given(spellings.map(lambda pieces: "/" + "".join(pieces)))
def test_what_is_fetched_for_a_free_path_has_one_reading_and_it_is_free(path):
    assert price(path) >= 0
    if fetched := paths.free_spelling(path):
        (reading,) = paths.readings(fetched)
        assert reading == "/robots.txt" or reading.startswith("/.well-known/")


@given(st.text("ab*/", max_size=6), st.booleans(), st.text("ab/", max_size=8))
def test_patterns_match_as_their_regular_expression_would(pattern, anchored, path):
    expression = pattern.replace("*", ".*") + "$" * anchored

    found = paths.first_match([pattern + "$" * anchored], [path])

    assert found == (0 if re.match(expression, path) else None)


def test_a_pattern_full_of_stars_does_not_backtrack():
    assert paths.first_match(["/" + "*a" * 100 + "b$"], ["/" + "a" * 8000]) is None
