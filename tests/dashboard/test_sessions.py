from types import SimpleNamespace

import pytest

from sekisho.api.dashboard.sessions import LIFETIME_S
from sekisho.core.errors import Unavailable
from sekisho.ledger.parties import Parties
from tests.support.dashboard import Visitor, words


def signed_in(visitor):
    return "/sign-out" in visitor.get("/").text


def test_the_cookie_is_locked_down_and_neither_it_nor_the_store_shows_the_token(world, site):
    visitor, token = Visitor(world), site["owner_token"]
    before = visitor.client.cookies["__Host-session"]
    cookie = visitor.post("/sign-in", token=f" {token}\n").history[0].headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/"} <= set(cookie.split("; "))
    assert visitor.client.cookies["__Host-session"] != before
    stored = str(list(world.runtime("api", as_operator=True).table("COUNTERS_TABLE").scan()))
    assert token[-48:] not in cookie + stored + str(world.telemetry.lines)


def test_a_wrong_token_is_refused_and_not_shown_back(world):
    reply = Visitor(world).post("/sign-in", token="ot_mistyped_secret")
    assert reply.status_code == 401
    assert "not valid" in words(reply) and "mistyped" not in reply.text


@pytest.mark.parametrize(
    "wanted", ["//elsewhere.example", "/\\elsewhere.example", "https://x.example"]
)
def test_signing_in_never_leads_to_another_host(world, site, wanted):
    reply = Visitor(world).post("/sign-in", token=site["owner_token"], next=wanted)
    assert reply.history[0].headers["location"] == f"/sites/{site['site_id']}"


@pytest.mark.parametrize("ending", ["reset", "rotate", "revoke", "partner"])
def test_a_session_ends_with_its_token(world, api, site, ending):
    key, parties = api.key(), Parties(world.runtime("api"))
    tokens = {"reset": site["owner_token"], "partner": parties.issue_token("partner:acme")}
    visitor = Visitor(world, tokens.get(ending, key["api_key"]))
    assert signed_in(visitor)
    if ending == "partner":
        parties.issue_token("partner:acme")
    elif ending == "reset":
        api.post(f"/sites/{site['site_id']}/token", api.operator)
    else:
        api.post(f"/api-keys/{key['api_key_id']}/{ending}", api.operator)
    assert not signed_in(visitor)


def test_the_operators_session_ends_within_a_minute_of_a_new_token(world, operator):
    assert signed_in(operator)
    replaced = SimpleNamespace(get_secret_value=lambda SecretId: {"SecretString": "another"})
    world.clients["secretsmanager"] = replaced
    world.clock.sleep(60)
    assert not signed_in(operator)


def test_resetting_your_own_token_signs_out_everyone_but_you(world, site, publisher):
    colleague, form = Visitor(world, site["owner_token"]), {"csrf": publisher.csrf}
    path = f"/sites/{site['site_id']}/account/token"
    publisher.post(path)
    assert signed_in(publisher) and not signed_in(colleague)
    assert publisher.client.post(path, data=form).status_code == 403, "a reload would lose it"


def test_a_copy_of_the_cookie_is_useless_after_signing_out(world, publisher):
    copy = Visitor(world)
    copy.client.cookies = dict(publisher.client.cookies)
    assert signed_in(copy)
    publisher.post("/sign-out")
    assert not signed_in(copy) and not signed_in(publisher)


def test_a_session_expires(world, publisher):
    world.clock.sleep(LIFETIME_S - 1)
    assert signed_in(publisher)
    world.clock.sleep(1)
    assert not signed_in(publisher)


@pytest.mark.parametrize("cookie", ["in.", "in.zz", "in." + "a" * 4000, "%00"])
def test_a_damaged_cookie_is_only_signed_out(world, cookie):
    reply = Visitor(world).get("/operator/sites", headers={"Cookie": f"__Host-session={cookie}"})
    assert reply.status_code == 401


def test_a_failing_store_gives_a_page_and_a_metric_and_names_no_table(world, publisher):
    class Failing:
        def __getattr__(self, name):
            raise Unavailable("the table secret-name is throttled")

    world.clients["dynamodb"] = Failing()
    reply = publisher.get("/")
    assert reply.status_code == 503
    assert "try again shortly" in words(reply) and "secret-name" not in reply.text
    assert world.telemetry.total("ApiFailures") == 1


def test_every_kind_of_reply_carries_the_policy(site, publisher):
    home = f"/sites/{site['site_id']}"
    for path in (home, f"{home}/revenue.csv", "/missing", f"{home}?month=x", "/static/mark.svg"):
        headers = publisher.get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["cache-control"] == "no-store") != path.startswith("/static/")
