from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.errors import Invalid
from sekisho.crawl.onboarding import addresses

PARSERS = [
    addresses.parse_domain,
    addresses.parse_email,
    partial(addresses.parse_origin, allow_loopback=False),
    partial(addresses.parse_webhook_url, allow_loopback=False),
    partial(addresses.parse_directory_url, allow_loopback=False),
]


@pytest.mark.parametrize(
    ("typed", "domain"),
    [
        ("Example.COM.", "example.com"),
        ("\ufeffexample.com\n", "example.com"),
        ("https://WWW.example.com:443/a b?q=1#top", "www.example.com"),
        ("example.com/news/", "example.com"),
        ("　ｅｘａｍｐｌｅ．ｃｏｍ ", "example.com"),
        ("例え。テスト", "xn--r8jz45g.xn--zckzah"),
        ("http://例え.テスト/記事", "xn--r8jz45g.xn--zckzah"),
        ("XN--R8JZ45G.example", "xn--r8jz45g.example"),
    ],
)
def test_a_domain_is_accepted_as_people_type_it(typed, domain):
    assert addresses.parse_domain(typed) == domain


@pytest.mark.parametrize(
    "typed",
    [
        "",
        ".",
        "localhost",
        "a..example",
        "*.a.example",
        "a b.example",
        "me@a.example",
        "-a.example",
        "192.0.2.1",
        "0x7f.0x1",
        "ftp://a.example",
        "a.example:x",
        f"{'a' * 64}.example",
        "a\n.b",
    ],
)
def test_what_is_not_a_domain_is_refused(typed):
    with pytest.raises(Invalid):
        addresses.parse_domain(typed)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_loopback_is_for_the_sandbox_only(host):
    url = f"http://{host}:8080/hook"
    assert addresses.parse_webhook_url(url, allow_loopback=True) == url
    with pytest.raises(Invalid, match="not a public address"):
        addresses.parse_webhook_url(url, allow_loopback=False)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://10.0.0.1/", "not a public address"),
        ("https://[fd00::1]/", "not a public address"),
        ("https://2130706433/", "not a domain name"),
        ("http://hooks.example/", "must start with https"),
        ("https://me:hunter2@hooks.example/", "user name or password"),
        (f"https://hooks.example/{'a' * 10**6}", "limited to 1,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_webhook_url_is_public_encrypted_and_bounded(url, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        addresses.parse_webhook_url(url, allow_loopback=True)
    assert "hunter2" not in str(refusal.value)


PIECES = [
    "https://",
    "例",
    "a",
    "B",
    ".example",
    ".",
    ":443",
    ":0",
    "/",
    "?",
    "#",
    "@",
    "%",
    "[",
    "]",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=2)).map("".join))
def test_any_text_is_refused_or_given_one_stable_ascii_spelling(text):
    for typed in (text, f"a.example{text}", f"{text}@a.example"):
        for parse in PARSERS:
            parsed = None
            with suppress(Invalid):
                parsed = parse(typed)
            assert parsed is None or (parsed.isascii() and parse(parsed) == parsed)
