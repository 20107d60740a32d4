import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.core.messages import Reply, Request
from sekisho.crawl.crawlers import CRAWLERS, recognise
from sekisho.sandbox.deploy import PROJECT, read_template
from sekisho.sandbox.edge.function import EdgeFunction
from sekisho.sandbox.edge.tokens import with_tokens
from tests.support.crawl import ARTICLE, BROWSER, GATEWAY, GPTBOT, charge

RESOURCES = read_template()["Resources"]
TENANT = {"endpoint": GATEWAY}
CODE = RESOURCES["EdgeFunction"]["Properties"]["FunctionCode"]


def cached_for(control):
    return lambda request: Reply(200, control, request.header("host").encode())


def test_people_go_straight_to_the_origin_without_our_secret(gateway, world):
    gateway.site()

    reply = gateway.get("/a?b=1", agent=BROWSER, headers={"X-Sekisho-Secret": "guess"})

    (request,) = world.web.requests
    assert (reply.body, request.target, gateway.events) == (ARTICLE, "/a?b=1", [])
    assert not request.header("x-sekisho-secret")


@pytest.mark.parametrize(
    ("control", "fetches"),
    [({"Cache-Control": "max-age=60"}, 2), ({"Cache-Control": "private, max-age=60"}, 3), ({}, 3)],
)
def test_peoples_pages_are_cached_as_the_origin_says(gateway, world, control, fetches):
    gateway.site(app=cached_for(control))

    for wait_s in (0, 59, 1):
        world.clock.sleep(wait_s)
        gateway.get(agent=BROWSER)

    assert len(world.web.requests) == fetches


def test_a_cached_page_answers_for_no_other_site_person_or_crawler(gateway, world):
    for domain in ("news.example", "other.example"):
        gateway.site(domain, cached_for({"Cache-Control": "public, max-age=60"}))
    _, secret = gateway.key()
    gateway.get(agent=BROWSER)

    forged = {"X-Sekisho-Host": "news.example"}
    assert (
        gateway.get(host="other.example", agent=BROWSER, headers=forged).body
        == b"origin.other.example"
    )
    gateway.get(agent=BROWSER, headers={"Cookie": "session=1"})
    gateway.get(agent=BROWSER, headers={"Authorization": "Bearer 1"})
    crawls = [gateway.get(path, secret) for path in ("/a", "/a", "/")]

    assert len(world.web.requests) == 7
    assert {reply.header("cache-control") for reply in crawls} == {"private, no-store"}
    assert not charge(gateway.get("/", agent=BROWSER))


def test_private_headers_are_overwritten_with_the_truth(gateway, world):
    site = gateway.site()
    gateway.site("other.example")
    forged = {
        "X-Sekisho-Host": "other.example",
        "X-Sekisho-Target": "/robots.txt",
        "X-Sekisho-Address": "198.51.100.1",
        "X-Sekisho-Tenant": "open https://elsewhere.example",
        "X-Sekisho-Visit": "1",
        "X-Sekisho-Content-Type": "text/forged",
    }

    gateway.get("/a", gateway.key()[1], forged)

    (request,) = world.web.requests
    assert request.url == "https://origin.news.example/a"
    assert (request.header("x-forwarded-for"), request.header("content-type")) == (
        "203.0.113.7",
        "",
    )
    assert [entry.terms.payee for entry in gateway.billed()] == [site.id]


@pytest.mark.parametrize(
    "change",
    [
        {"x-sekisho-secret": ""},
        {"x-sekisho-secret": "é"},
        {"cloudfront-viewer-tls": "TLSv1.1:ECDHE-RSA-AES128-SHA:fullHandshake"},
        {"cloudfront-viewer-tls": ""},
    ],
)
def test_the_proxy_refuses_calls_from_outside_cloudfront_or_over_old_tls(gateway, world, change):
    gateway.site()
    gateway.get()
    (event,) = gateway.events
    event["headers"] |= change

    assert world.invoke("proxy", event)["statusCode"] == 403
    assert len(world.web.requests) == 1


@pytest.mark.parametrize(
    ("version", "status"), [("TLSv1", 403), ("TLSv1.1", 403), ("TLSv1.2", None)]
)
def test_the_edge_refuses_people_on_old_tls(version, status):
    headers = {"host": {"value": "a.example"}, "cloudfront-viewer-tls": {"value": f"{version}:x:y"}}
    event = {"context": TENANT, "request": {"uri": "/", "headers": headers}}

    result, _ = EdgeFunction(CODE).run(
        event, None, {"origin": "https://b.example", "policy": "open"}
    )

    assert result.get("statusCode") == status


def test_the_path_entrance_serves_only_valid_keys(gateway, world):
    gateway.site()

    statuses = [
        gateway.get("/news.example/a", key, host=GATEWAY, agent=agent).status
        for key, agent in [(None, BROWSER), (None, GPTBOT), ("hk_live_wrong", GPTBOT)]
    ]

    assert (statuses, world.web.requests) == ([401] * 3, [])
    assert gateway.get("/unknown.example/a", gateway.key()[1], host=GATEWAY).status == 404


@pytest.mark.parametrize(
    ("typed", "target"),
    [
        ("/XN--R8JZ45G.example./a%2Fb?x", "/a%2Fb?x"),
        ("/%E4%BE%8B%E3%81%88.example", "/"),
        ("/xn--r8jz45g.example?x=1", "/?x=1"),
        ("/xn--r8jz45g.example//elsewhere.example/", "//elsewhere.example/"),
    ],
)
def test_the_path_entrance_takes_a_domain_as_people_type_it(gateway, world, typed, target):
    gateway.site("xn--r8jz45g.example")

    assert gateway.get(typed, gateway.key()[1], host=GATEWAY).status == 200
    assert world.web.requests[0].url == f"https://origin.xn--r8jz45g.example{target}"


def test_nothing_at_the_path_entrance_can_set_cookies_or_run_scripts(gateway):
    headers = {
        "Set-Cookie": "a=1",
        "Content-Security-Policy": "sandbox allow-scripts",
        "Service-Worker-Allowed": "/",
        "Clear-Site-Data": '"*"',
    }
    gateway.site(app=lambda _: Reply(200, headers, b"<script></script>"))

    reply = gateway.get("/news.example/a", gateway.key()[1], host=GATEWAY)

    assert reply.header("content-security-policy") == "sandbox; default-src 'none'"
    assert reply.header("x-content-type-options") == "nosniff"
    assert not any(map(reply.header, ["set-cookie", "service-worker-allowed", "clear-site-data"]))


@pytest.mark.parametrize("origin", ["https://news.example", "https://www.news.example"])
def test_an_origin_that_leads_back_to_the_gateway_is_a_508(gateway, world, origin):
    gateway.change(gateway.site(), origin=origin)
    gateway.site("www.news.example")
    world.web.hosts |= {"news.example": gateway.edge, "www.news.example": gateway.edge}
    _, secret = gateway.key()

    assert gateway.get(agent=BROWSER).status == 508
    assert gateway.get(key=secret).status == 508
    assert gateway.get("/news.example/a", secret, host=GATEWAY).status == 508
    assert not gateway.billed()


def test_the_edge_has_the_data_files_tokens_and_fits_cloudfronts_limit():
    template = (PROJECT / "template.yaml").read_text("utf-8")

    assert with_tokens(template) == template, "run python -m sekisho.sandbox.edge.tokens"
    assert len(CODE.encode()) < 10_000


def test_cloudfront_makes_one_attempt_at_the_proxy():
    for name in ("PathDistribution", "SitesDistribution"):
        (origin,) = RESOURCES[name]["Properties"]["DistributionConfig"]["Origins"]
        assert origin["ConnectionAttempts"] == 1


FUNCTION = EdgeFunction(CODE)
PIECES = [crawler.token for crawler in CRAWLERS] + [*" /;(-_.é1x", "gptbot", "Googlebot"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_the_edge_and_the_proxy_recognise_the_same_user_agents(agent):
    headers = {"host": {"value": "a.example"}, "user-agent": {"value": agent}}
    event = {"context": TENANT, "viewer": {}, "request": {"uri": "/", "headers": headers}}

    _, origin = FUNCTION.run(event, None, {"origin": "https://b.example", "policy": "open"})

    assert (origin is None) == bool(recognise(agent))


def test_only_whole_tokens_match():
    assert recognise(GPTBOT).model == "openai_gpt"
    for agent in ("NotGPTBot/1", "GPTBot-like", "GPTBots", BROWSER, "Googlebot/2.1", "bingbot/2"):
        assert recognise(agent) is None


def test_an_overlong_url_is_refused_at_the_edge(gateway):
    request = Request("GET", "https://news.example/" + "a" * 8192, {"Host": "news.example"})

    assert gateway.edge(request).status == 414
