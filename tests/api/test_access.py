"""Every route, called in every role, on the things of one publisher and one company."""

import pytest

from tests.support.api import key_form, site_form
from tests.support.population import Population

OPERATOR = ["operator"]
PUBLISHER = ["publisher", "operator"]
COMPANY = ["company", "operator"]
BOTH = ["publisher", "company", "operator"]

SITE = "site_id={site_id}&month=2026-05"
KEY = "api_key_id={api_key_id}&from=2026-05-01"

ALLOWED = {
    "GET /sites": OPERATOR,
    "GET /sites/{site_id}": PUBLISHER,
    "PATCH /sites/{site_id}": PUBLISHER,
    "POST /sites/{site_id}/verify": PUBLISHER,
    "POST /sites/{site_id}/token": PUBLISHER,
    "POST /sites/{site_id}/activate": OPERATOR,
    "POST /sites/{site_id}/suspend": OPERATOR,
    "POST /sites/{site_id}/close": PUBLISHER,
    "PUT /sites/{site_id}/webhook": PUBLISHER,
    "GET /sites/{site_id}/webhook": PUBLISHER,
    "DELETE /sites/{site_id}/webhook": PUBLISHER,
    "POST /sites/{site_id}/webhook/rotate": PUBLISHER,
    "POST /sites/{site_id}/webhook/test": PUBLISHER,
    "GET /sites/{site_id}/webhook/deliveries": PUBLISHER,
    "POST /sites/{site_id}/webhook/deliveries/{delivery_id}/replay": PUBLISHER,
    "POST /sites/{site_id}/webhook/replay": PUBLISHER,
    "GET /api-keys": OPERATOR,
    "GET /api-keys/{api_key_id}": COMPANY,
    "PATCH /api-keys/{api_key_id}": COMPANY,
    "POST /api-keys/{api_key_id}/approve": OPERATOR,
    "POST /api-keys/{api_key_id}/revoke": OPERATOR,
    "POST /api-keys/{api_key_id}/rotate": COMPANY,
    "PUT /api-keys/{api_key_id}/directory": COMPANY,
    "DELETE /api-keys/{api_key_id}/directory": COMPANY,
    f"GET /billing/usage?{KEY}": COMPANY,
    "GET /discovery?api_key_id={api_key_id}": COMPANY,
    f"GET /revenue/report?{SITE}": PUBLISHER,
    f"GET /revenue/report.csv?{SITE}": PUBLISHER,
    f"GET /revenue/top-paths?{SITE}": PUBLISHER,
    "GET /revenue/unpaid?site_id={site_id}&from=2026-05-01": PUBLISHER,
    f"GET /crawls?{SITE}&api_key_id={{api_key_id}}": BOTH,
    f"GET /crawls.csv?{SITE}&api_key_id={{api_key_id}}": BOTH,
    "GET /crawls/{crawl_id}": BOTH,
    "GET /exports/{export_id}": ["company"],
    "GET /statements/{number}": COMPANY,
    "GET /statements/{number}.csv": COMPANY,
    "POST /statements/{number}/paid": OPERATOR,
    "DELETE /statements/{number}/paid": OPERATOR,
    "POST /credits": OPERATOR,
}

# Each of these takes away something that the routes before it need.
LAST = [
    "DELETE /sites/{site_id}/webhook",
    "POST /sites/{site_id}/close",
    "POST /sites/{site_id}/token",
    "POST /api-keys/{api_key_id}/rotate",
    "POST /api-keys/{api_key_id}/revoke",
]

# These name nobody's things.
UNADDRESSED = ["POST /sites", "POST /api-keys", "GET /crawlers", "GET /statements"]


@pytest.fixture
def population(api, world):
    return Population(api, world)


def body_for(route, ids):
    return {
        "PATCH /sites/{site_id}": {"policy": "paywall"},
        "PATCH /api-keys/{api_key_id}": {"monthly_cap_jpy": 1},
        "PUT /sites/{site_id}/webhook": {"url": "https://elsewhere.example"},
        "PUT /api-keys/{api_key_id}/directory": {"url": "https://elsewhere.example"},
        "POST /credits": {"account": ids["api_key_id"], "amount_jpy": 1, "reason": "Goodwill"},
        "POST /sites": site_form("private.example"),
        "POST /api-keys": key_form(),
    }.get(route)


def send(api, population, route, role):
    method, path = route.format(**population.ids).split()
    return api.send(method, path, population.tokens[role], body_for(route, population.ids))


def test_the_table_has_every_route(api):
    documented = {
        f"{method.upper()} {path.removeprefix('/v1')}"
        for path, methods in api.get("/openapi.json")["paths"].items()
        for method in methods
    }

    assert documented == {route.partition("?")[0] for route in [*ALLOWED, *UNADDRESSED]}


def test_nobody_else_reads_or_changes_anything(api, world, population):
    before, requests = population.everything_stored(), len(world.web.requests)

    let_in = [
        (route, role, status)
        for route, allowed in ALLOWED.items()
        for role in population.tokens.keys() - allowed
        if (status := send(api, population, route, role).status_code) not in (401, 403, 404)
    ]

    assert let_in == []
    assert (population.everything_stored(), len(world.web.requests)) == (before, requests)


@pytest.mark.parametrize("role", BOTH)
def test_owners_and_the_operator_are_let_in(api, population, role):
    in_order = [route for route in ALLOWED if route not in LAST] + LAST

    for route in (route for route in in_order if role in ALLOWED[route]):
        reply = send(api, population, route, role)
        assert reply.is_success, (route, reply.text)


def test_a_stranger_who_names_nobody_sees_nothing_of_theirs(api, population):
    private = [*population.ids.values(), "Private AI", "articles/private"]
    listings = {route.partition("?")[0] for route in ALLOWED if "?" in route}
    may = ("", "?month=2026-05", "?from=2026-05-01")

    for route in [*UNADDRESSED, *(listing + query for listing in listings for query in may)]:
        for role in population.tokens.keys() - BOTH:
            text = send(api, population, route, role).text
            assert not [each for each in private if each in text], (route, role)


def test_a_delivery_cannot_be_replayed_through_another_site(api, population):
    token = population.tokens["other publisher"]
    api.put("/sites/me/webhook", token, {"url": "https://elsewhere.example"})

    replay = f"/sites/me/webhook/deliveries/{population.ids['delivery_id']}/replay"
    api.post(replay, token, expect=404)


def test_a_token_opens_nothing_in_the_header_for_keys(api):
    assert (
        api.client.get("/v1/sites", headers={"X-HackII-API-Key": api.operator}).status_code == 401
    )
