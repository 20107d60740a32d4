"""Every route, taken from the app itself, against every role."""

import pytest

from sekisho.ledger.parties import Parties
from tests.support.dashboard import ROUTES, Visitor
from tests.support.population import Population

PUBLIC = ("/sign-in", "/sign-out", "/sign-up/")
OPERATORS_VERBS = ("/activate", "/suspend", "/approve", "/revoke", "/paid", "/unpaid")
OWNERS = {
    "/sites/": "publisher",
    "/keys/": "company",
    "/statements/": "company",
    "/exports/": "company",
    "/partners/": "billed partner",
    "/operator/": "operator",
}


@pytest.fixture
def people(api, world):
    people = Population(api, world)
    Parties(people.runtime).name("partner:private", "Private Partner")
    people.tokens["billed partner"] = Parties(people.runtime).issue_token("partner:private")
    people.ids |= {"key_id": people.ids["api_key_id"], "account": "partner:private"}
    return people


def allowed(method, path):
    (owner,) = (role for prefix, role in OWNERS.items() if path.startswith(prefix))
    if method == "POST" and (path.endswith(OPERATORS_VERBS) or path.startswith("/partners/")):
        return {"operator"}
    return {owner} if path.startswith("/exports/") else {owner, "operator"}


def everything_a_form_asks(people):
    """Valid for every form, so that only a guard can be what refuses it."""
    return people.ids | {
        "token": people.tokens["other publisher"],
        "domain": "new.example",
        "origin": "https://elsewhere.example",
        "owner_email": "new@elsewhere.example",
        "company_name": "New AI",
        "contact_email": "new@elsewhere.example",
        "crawler_models": "perplexity",
        "policy": "paywall",
        "url": "https://elsewhere.example",
        "paid_on": "2026-06-01",
        "amount_jpy": "100",
        "site_amount_jpy": "70",
        "reason": "a gift",
    }


PRIVATE = [route for route in ROUTES if route[1] != "/" and not route[1].startswith(PUBLIC)]


def test_nobody_reads_or_changes_what_is_anothers(world, people):
    before, fields = people.everything_stored(), everything_a_form_asks(people)
    for role, token in people.tokens.items():
        visitor = Visitor(world, token)
        for method, pattern in PRIVATE:
            if role not in allowed(method, pattern):
                path = pattern.format(**people.ids)
                reply = visitor.post(path, fields) if method == "POST" else visitor.get(path)
                assert reply.status_code in (401, 403, 404), (role, method, pattern)
                assert "has expired" not in reply.text, "the CSRF check answered instead"
    assert people.everything_stored() == before


def test_owners_and_the_operator_reach_every_route_that_is_theirs(world, people):
    visitors = {role: Visitor(world, token) for role, token in people.tokens.items()}
    fields = everything_a_form_asks(people)
    del fields["company_name"], fields["crawler_models"]
    removals_last = sorted(PRIVATE, key=lambda route: (route[0], route[1].endswith("/remove")))
    for method, pattern in removals_last:
        roles = allowed(method, pattern)
        if method == "POST" and len(roles) > 1:
            roles -= {"operator"}  # who would replace the owner's token
        for role in roles:
            if not pattern.endswith("/revoke"):
                path, visitor = pattern.format(**people.ids), visitors[role]
                reply = visitor.post(path, fields) if method == "POST" else visitor.get(path)
                assert reply.status_code in (200, 409), (role, method, pattern)


def test_a_query_cannot_widen_a_page_to_anothers_crawls(world, people):
    for role, kind in (("other publisher", "sites"), ("other company", "keys")):
        visitor = Visitor(world, people.tokens[role])
        home = visitor.get("/").url.path
        assert home.startswith(f"/{kind}/")
        assert "crw_other" in visitor.get(f"{home}/crawls?month=2026-05").text
        for page in ("crawls", "crawls.csv"):
            wider = {"month": "2026-05", "site": people.ids["site_id"]}
            assert "crw_private" not in visitor.get(f"{home}/{page}", params=wider).text
        assert "/articles/private" not in visitor.get(f"{home}/crawls?crawl_id=crw_private").text


@pytest.mark.parametrize(
    ("role", "path", "field"),
    [
        ("publisher", "/sites/{site_id}/account/save", "site_rps"),
        ("company", "/keys/{key_id}/account/save", "free_tier_limit"),
    ],
)
def test_an_owner_cannot_add_an_operators_field_to_a_form(world, people, role, path, field):
    before = people.everything_stored()
    reply = Visitor(world, people.tokens[role]).post(path.format(**people.ids), {field: "99999"})
    assert reply.status_code == 403
    assert people.everything_stored() == before


def test_every_form_refuses_a_missing_token_and_a_foreign_origin(world, people):
    operator, stranger = Visitor(world, people.tokens["operator"]), Visitor(world)
    before, fields = people.everything_stored(), everything_a_form_asks(people)
    forgeries = [
        ({}, {}),
        ({"csrf": stranger.csrf}, {}),
        ({"csrf": operator.csrf}, {"Origin": "https://elsewhere.example"}),
        ({"csrf": operator.csrf}, {"Origin": "null"}),
        ({"csrf": operator.csrf}, {"Sec-Fetch-Site": "same-site"}),
    ]
    for pattern in (path for method, path in ROUTES if method == "POST"):
        for token, headers in forgeries:
            path = pattern.format(**people.ids)
            reply = operator.client.post(path, data=fields | token, headers=headers)
            assert reply.status_code == 403, (pattern, token, headers)
            assert "set-cookie" not in reply.headers
    assert people.everything_stored() == before


def test_a_form_without_a_cookie_neither_signs_in_nor_replaces_the_cookie(world, site):
    visitor = Visitor(world)
    visitor.client.cookies.clear()
    reply = visitor.post("/sign-in", token=site["owner_token"])
    assert reply.status_code == 403
    assert "set-cookie" not in reply.headers
