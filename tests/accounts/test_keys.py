from decimal import Decimal

from msgspec.structs import replace

from sekisho.core.ids import digest
from sekisho.crawl.keys import ApiKeys
from sekisho.ledger.parties import Parties
from tests.support.api import key_form
from tests.support.crawl import Gateway, charge


def test_a_key_shows_its_status_and_nothing_else_until_it_is_approved(api, world):
    key = api.post("/api-keys", None, key_form(expected_monthly_crawls="５０,０００"))
    secret = key["api_key"]
    assert secret.startswith("hk_live_") and key["api_key_id"].startswith("key_")
    assert (key["status"], key["free_tier_limit"]) == ("pending_approval", 1000)
    assert api.get("/api-keys/me", secret)["expected_monthly_crawls"] == 50_000
    assert "approval" in api.get("/billing/usage", secret, expect=401)["detail"]
    assert len(api.get("/api-keys", api.operator)["items"]) == 1

    limits = {"free_tier_limit": 0, "key_rps": 5}
    approved = api.post(f"/api-keys/{key['api_key_id']}/approve", api.operator, limits)

    assert approved.items() >= {"status": "active", "ip_rpm": 100, **limits}.items()
    assert "api_key" not in approved
    assert api.get("/billing/usage", secret)["total_crawls"] == 0
    assert api.get("/api-keys", api.operator)["items"] == []
    assert Parties(world.runtime("api")).name_of(key["api_key_id"]) == "Example AI"


def test_rotation_changes_the_secret_and_nothing_else(api, world):
    old = api.key(monthly_cap_jpy=5000)

    new = api.post("/api-keys/me/rotate", old["api_key"])

    assert new | {"api_key": old["api_key"]} == old
    api.get("/api-keys/me", old["api_key"], expect=401)
    keys = ApiKeys(world.runtime("api"))
    assert keys.by_hash(digest(old["api_key"])) is None
    assert keys.by_hash(digest(new["api_key"])).id == old["api_key_id"]


def test_revocation_is_at_once_and_for_good(api):
    key = api.key()
    path = f"/api-keys/{key['api_key_id']}"

    assert api.post(f"{path}/revoke", api.operator)["status"] == "revoked"

    api.get("/api-keys/me", key["api_key"], expect=401)
    api.post(f"{path}/revoke", api.operator)
    api.post(f"{path}/approve", api.operator, expect=409)
    api.post(f"{path}/rotate", api.operator, expect=409)


def test_a_new_or_lower_cap_holds_from_the_reply_on(api, world):
    gateway = Gateway(world)
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0)

    for cap, status in [(None, 200), (0, 402), (100, 200), (1, 402)]:
        api.patch("/api-keys/me", secret, {"monthly_cap_jpy": cap})
        if status == 200:
            world.clock.sleep(10)  # only a tighter cap is promised at once
        assert gateway.get(key=secret).status == status


def test_a_company_sets_and_removes_its_cap_but_not_its_limits(api):
    secret = api.key()["api_key"]

    def cap_after(change):
        return api.patch("/api-keys/me", secret, change)["monthly_cap_jpy"]

    assert cap_after({"monthly_cap_jpy": 0}) == 0
    exact = Decimal("999999999999.999999")  # a float would make it 1e12
    assert cap_after({"monthly_cap_jpy": exact}) == exact
    assert cap_after({"contact_email": "new@ai.example"}) == exact
    assert cap_after({"monthly_cap_jpy": None}) is None
    for change in ({"free_tier_limit": 10**6}, {"crawler_models": ["perplexity"]}, {"key_rps": 99}):
        api.patch("/api-keys/me", secret, change, expect=403)


def test_an_edit_cannot_undo_a_revocation_that_overtakes_it(api, world):
    key_id = api.key()["api_key_id"]

    def slow_edit(key):
        api.post(f"/api-keys/{key_id}/revoke", api.operator)
        return replace(key, key_rps=7)

    key = ApiKeys(world.runtime("api")).change(key_id, slow_edit)

    assert (key.status, key.key_rps) == ("revoked", 7)


def test_the_proxy_follows_approval_rotation_and_revocation_within_ten_seconds(api, world):
    gateway, key = Gateway(world), api.key(approved=False)
    gateway.site()
    path = f"/api-keys/{key['api_key_id']}"

    def crawl_with(secret):
        world.clock.sleep(10)
        reply = gateway.get("/a", secret)
        return charge(reply) if reply.ok else reply.status

    assert crawl_with(key["api_key"]) == 401
    api.post(f"{path}/approve", api.operator, {"free_tier_limit": 1})
    assert crawl_with(key["api_key"]) == "free"
    new = api.post(f"{path}/rotate", key["api_key"])["api_key"]
    assert (crawl_with(key["api_key"]), crawl_with(new)) == (401, "billable")
    api.post(f"{path}/revoke", api.operator)
    assert crawl_with(new) == 401
