"""The worst input that fits through each entrance is refused within caps on memory and time."""

import sys

import pytest

from sekisho.api.routing import MAX_BODY_BYTES
from sekisho.core.messages import Reply
from sekisho.core.outbound import MAX_REPLY_BYTES
from sekisho.crawl.onboarding.forms import MAX_RULES
from sekisho.crawl.sites import PathPrice, Policy
from sekisho.feed.gateway import MAX_PAGE_BYTES
from sekisho.feed.providers.routes import Platform
from sekisho.insights.server import MAX_REQUEST_BYTES
from tests.support.api import Api
from tests.support.asking import Bench, route
from tests.support.caps import MEGABYTES
from tests.support.crawl import Gateway
from tests.support.feed import Feed
from tests.support.insights import CAFE, CAFE_SCOPES, Agency

pytestmark = pytest.mark.capped(seconds=3)

# What comes first, what is repeated, and what comes last.
SHAPES = {
    "nested lists": (b"", b"[", b""),
    "nested objects": (b"", b'{"a":', b""),
    "fractions": (b"[", b"0.1,", b"0]"),
    "empty lists": (b"[", b"[],", b"0]"),
    "empty objects": (b"[", b"{},", b"0]"),
    "small objects": (b"[", b'{"a":{"b":{}}},', b"0]"),
    "empty strings": (b"[", b'"",', b"0]"),
    "digits": (b"", b"9", b""),
    "an exponent": (b"1e", b"9", b""),
    "backslashes": (b'"', b"\\\\", b""),
    "half surrogates": (b'"', b"\\ud83d", b""),
    "quotes": (b'"', b'\\"', b""),
}
HEADER_CHARS = 4000  # API Gateway takes 10,240 bytes of URL and headers in all


@pytest.fixture(params=SHAPES)
def filled(request):
    """Makes a JSON object of almost `size` bytes, whose one member has this shape."""
    first, repeated, last = SHAPES[request.param]

    def fill(member, size):
        value = first + repeated * ((size - 100) // len(repeated)) + last
        return b'{"%b": %b}' % (member.encode(), value)

    return fill


@pytest.fixture
def feed(world):
    feed = Feed(world)
    feed.add()
    feed.pull()
    return feed


@pytest.fixture
def agency(world):
    return Agency(world)


@pytest.fixture
def cafe(agency):
    tenant = agency.tenant("cafe", CAFE_SCOPES)
    tenant("list_accounts")
    return tenant


@pytest.fixture
def api(world):
    api = Api.in_world(world)
    api.site()
    return api


@pytest.fixture
def gateway(world):
    gateway = Gateway(world)
    prices = tuple(PathPrice("/" + "*a" * 90 + f"*{n}$", 10**6) for n in range(MAX_RULES))
    gateway.site(policy=Policy.PAYWALL, path_prices=prices)
    gateway.get()
    return gateway


def test_a_gateways_page(world, feed, filled):
    world.web.hosts["acme.example"] = lambda _: Reply(200, [], filled("tasks", MAX_PAGE_BYTES))

    assert feed.pull()["new"] == 0
    assert not [line for line in world.telemetry.lines if "traceback" in line]


@pytest.mark.parametrize("platform", Platform)
def test_a_platforms_reply(platform, filled):
    bench = Bench().replying(Reply(200, [], filled("output", 8 * 2**20)))

    assert bench.ask(route(platform)).code == "provider_error"


def test_a_data_sources_reply(agency, cafe, filled):
    agency.answer("/media", Reply(200, [], body := filled("data", MAX_REPLY_BYTES)))
    many_values = body.startswith((b'{"data": [', b'{"data": {'))

    kinds = cafe("instagram_media", account_id=CAFE).kinds

    assert kinds == ["too_much_data" if many_values else "source_unavailable"]


def test_an_mcp_request(cafe, filled):
    assert cafe.post(filled("params", MAX_REQUEST_BYTES).decode())["statusCode"] == 400


def test_an_api_request(api, filled):
    reply = api.send("POST", "/sites", api.operator, filled("domain", MAX_BODY_BYTES))

    assert reply.status_code in (400, 422) and len(reply.content) < 10_000


@pytest.mark.parametrize("piece", ["A", "%00", "%5B", "9"])
@pytest.mark.parametrize("path", ["/sites", "/api-keys"])
def test_an_api_cursor(api, path, piece):
    reply = api.send("GET", f"{path}?cursor={piece * (8000 // len(piece))}", api.operator)

    assert reply.status_code in (400, 422)


@pytest.mark.parametrize(
    "piece", ["a", "/", "/..", "%25", "-sitemap", "/aaaaaaaaaaaaaaaa;b%3Bc%253Bd\\e%5C/..//f./%2E"]
)
def test_a_path_is_priced_against_the_most_patterns(gateway, piece):
    target = "/" + piece * (8000 // len(piece)) + "%3F%2523"

    assert gateway.get(target).status == 402


@pytest.mark.parametrize("piece", [" ", "9", "JPY ", "."])
def test_a_price(gateway, piece):
    offer = {"crawler-max-price": "JPY" + piece * (HEADER_CHARS // len(piece)) + "x"}

    reply = gateway.get(key=gateway.key()[1], headers=offer)

    assert reply.header("crawler-error") == "InvalidCrawlerPriceValue"


@pytest.mark.parametrize("piece", ["(", '"a" ', '"signature-input";key="s" ', ";a", "\\"])
def test_a_signature(gateway, piece):
    components = piece * (HEADER_CHARS // len(piece))
    headers = {"signature-input": f's=({components});tag="web-bot-auth"', "signature": "s=:AAAA:"}

    assert gateway.get(headers=headers).header("crawler-error") == "InvalidSignature"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_the_cap_on_memory_is_enforced():
    with pytest.raises(MemoryError):
        bytearray(8 * MEGABYTES * 2**20)


@pytest.mark.capped(seconds=0.1)
def test_the_cap_on_time_is_enforced():
    with pytest.raises(pytest.fail.Exception, match="processor time"):
        while True:
            pass
