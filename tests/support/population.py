"""A stack with one of everything, and a stranger in each role."""

from sekisho.core.messages import Reply
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Exports
from sekisho.ledger.parties import Parties
from sekisho.ledger.selection import Selection
from sekisho.ledger.statements import Statements
from tests.support.accounts import bill


class Population:
    """`ids` name the things of `publisher` and `company`, by the API's own parameter names."""

    def __init__(self, api, world):
        self.runtime = runtime = world.runtime("api", as_operator=True)
        site, key = api.site("private.example"), api.key(company_name="Private AI")
        other_site, other_key = api.site("other.example"), api.key()
        revoked = api.key()
        api.post(f"/api-keys/{revoked['api_key_id']}/revoke", api.operator)
        self.tokens = {
            "nobody": None,
            "forger": site["owner_token"][:-48] + "0" * 48,
            "claimant": api.site("private.example", proven=False)["owner_token"],
            "other publisher": other_site["owner_token"],
            "other company": other_key["api_key"],
            "applicant": api.key(approved=False)["api_key"],
            "revoked": revoked["api_key"],
            "partner": Parties(runtime).issue_token("feed:acme"),
            "publisher": site["owner_token"],
            "company": key["api_key"],
            "operator": api.operator,
        }

        world.web.hosts["hooks.example"] = lambda request: Reply(204)
        api.put("/sites/me/webhook", site["owner_token"], {"url": "https://hooks.example"})
        bill(runtime, site, ["private"], payer=key["api_key_id"])
        bill(runtime, other_site, ["other"], payer=other_key["api_key_id"])
        world.deliver("webhooks")
        world.clock.set("2026-06-10T12:00:00+09:00")
        world.invoke("close")

        (delivery,) = api.get("/sites/me/webhook/deliveries", site["owner_token"])["items"]
        selection = Selection(when="2026-05", source=Source.CRAWL, payer=key["api_key_id"])
        self.ids = {
            "site_id": site["site_id"],
            "api_key_id": key["api_key_id"],
            "delivery_id": delivery["delivery_id"],
            "crawl_id": "crw_private",
            "number": Statements(runtime).of_account(key["api_key_id"])[0].number,
            "export_id": Exports(runtime).start(key["api_key_id"], selection).id,
        }

    def everything_stored(self):
        names = ("CRAWL", "NOTICES", "BOOKS", "ENTRIES", "EXPORTS")
        return [list(self.runtime.table(f"{name}_TABLE").scan()) for name in names]
