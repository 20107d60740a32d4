"""Sample accounts with two months of sample crawls, for screenshots, layout tests and timings."""

import random
from datetime import datetime, timedelta

from sekisho.core.messages import Reply
from sekisho.crawl.announcing import announce
from sekisho.crawl.crawlers import recognise
from sekisho.crawl.unpaid import Unpaid
from sekisho.ledger.credits import issue_credit
from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from sekisho.ledger.statements import Statements
from tests.support.api import Api

ISSUER = {
    "ISSUER_NAME": "サンプル関所株式会社",
    "ISSUER_REGISTRATION_NUMBER": "T0000000000000",
    "ISSUER_PAYMENT_DETAILS": "サンプル銀行 本店 普通 0000000",
}
PRICES_YEN = {
    "openai_gpt": 12,
    "anthropic_claude": 12,
    "google_gemini": 10,
    "perplexity": 8,
    "meta_llama": 9,
    "amazon_nova": 9,
    "mistral": 6,
    "common_crawl": 5,
}
PATHS = [
    "/business/chip-exports-outlook",
    "/economy/interest-rate-decision",
    "/technology/battery-supply-chain",
    "/travel/%E7%AE%B1%E6%A0%B9%E9%96%A2%E6%89%80",
    "/science/deep-sea-survey",
    "/culture/rainy-season-reading",
    "/markets/morning-briefing",
    "/opinion/who-pays-for-the-web",
    *(f"/archive/{number}" for number in range(60)),
]


class Showcase:
    """May 2026 is closed and June is nearly over. `crawls` is the first site's number for June."""

    def __init__(self, world, crawls=300, accounts=3):
        self.world, self.api, self._random = world, Api.in_world(world), random.Random(7)
        world.settings |= ISSUER
        self.runtime = world.runtime("api", as_operator=True)
        domains = ["news.example", *(f"magazine-{n}.example" for n in range(1, accounts))]
        self.sites = [
            self.api.site(domain, pricing_overrides=PRICES_YEN, origin=f"origin.{domain}")
            for domain in domains
        ]
        self.keys = [
            self.api.key(
                company_name=f"Sample AI {number + 1}",
                crawler_models=list(PRICES_YEN)[:2],
                monthly_cap_jpy=50_000,
            )
            for number in range(accounts)
        ]
        self.site, self.key = self.sites[0], self.keys[0]
        self.applicant = self.api.key(approved=False, company_name="Sample Research Lab")
        self.claimant = self.api.site("blog.example", proven=False)
        Parties(self.runtime).name("partner:sample", "Sample Partner")
        self.partner_token = Parties(self.runtime).issue_token("partner:sample")

        self._may(crawls)
        self._june(crawls)
        self.invoice, self.payout = (
            Statements(self.runtime).of_account(account)[0].number
            for account in (self.key["api_key_id"], self.site["site_id"])
        )

    def pages(self):
        """Each token, and every page that its holder sees."""
        site, key = f"/sites/{self.site['site_id']}", f"/keys/{self.key['api_key_id']}"
        of_site = ("", "/unpaid", "/crawls", "/statements", "/prices", "/webhook", "/setup")
        of_key = ("", "/crawls", "/statements", "/catalogue", "/directory", "/account")
        lists = ("approvals", "sites", "keys", "invoices", "payouts", "credits")
        return {
            None: ["/", "/sign-up/site", "/sign-up/key"],
            self.site["owner_token"]: [
                *(site + page for page in (*of_site, "/account")),
                f"/statements/{self.payout}",
            ],
            self.claimant["owner_token"]: [f"/sites/{self.claimant['site_id']}/setup"],
            self.key["api_key"]: [key + page for page in of_key],
            self.applicant["api_key"]: [f"/keys/{self.applicant['api_key_id']}"],
            self.partner_token: ["/partners/partner:sample"],
            self.api.operator: [
                *(f"/operator/{name}" for name in lists),
                f"/statements/{self.invoice}",
            ],
        }

    def _may(self, crawls):
        self.world.clock.set("2026-05-31T23:00:00+09:00")
        answers = Terms(
            source=Source.FEED, payer="partner:sample", item="openai", price_micro_yen=2_500_000
        )
        entries = self._month("2026-05", crawls // 10)
        entries += [Entry(id=f"ans_{n}", at=entries[0].at, terms=answers) for n in range(20)]
        Ledger(self.runtime).post(entries)
        payer = self.key["api_key_id"]
        issue_credit(self.runtime, payer=payer, micro_yen=5_000_000, reason="Outage on 12 May")
        self.world.clock.set("2026-06-30T23:00:00+09:00")
        self.world.invoke("close")

    def _june(self, crawls):
        site_id = self.site["site_id"]
        self.world.web.hosts["hooks.example"] = lambda request: Reply(204)
        self.api.put(f"/sites/{site_id}/webhook", self.api.operator, {"url": "hooks.example/in"})
        entries = self._month("2026-06", crawls)
        Ledger(self.runtime).post(entries)
        own = [each for each in entries if each.terms.payee == site_id and not each.terms.free]
        announce(self.runtime, own[:30])
        self.world.deliver("webhooks")
        for agent, share in {"Bytespider": 0.07, "CCBot": 0.04, "GPTBot": 0.02}.items():
            for _ in range(round(crawls * share)):
                Unpaid(self.runtime).count(
                    site_id, recognise(agent), served=True, share_micro_yen=7_000_000
                )

    def _month(self, month, crawls):
        """Busier on weekdays and towards the end. The first key also crawls every other site."""
        first = datetime.fromisoformat(f"{month}-01T00:00:00+09:00")
        days = [first + timedelta(days=step) for step in range(30)]
        busy = [(20 + day.day) * (0.6 if day.weekday() > 4 else 1) for day in days]
        choose = self._random.choices
        pairs = [(self.site, key) for key in choose(self.keys, k=crawls)]
        pairs += [(site, self.key) for site in choose(self.sites[1:], k=crawls // 5)]
        return [
            self._crawl(site, key, choose(days, busy)[0], free=place % 12 == 11)
            for place, (site, key) in enumerate(pairs)
        ]

    def _crawl(self, site, key, day, free):
        draw = self._random
        (model,) = draw.choices(list(PRICES_YEN), (20, 14, 10, 8, 4, 3, 2, 1))
        (path,) = draw.choices(PATHS, [1 / (rank + 3) for rank in range(len(PATHS))])
        price = 0 if free else PRICES_YEN[model] * 1_000_000
        terms = Terms(
            source=Source.CRAWL,
            payer=key["api_key_id"],
            payee=site["site_id"],
            item=model,
            variant="learning",
            free=free,
            price_micro_yen=price,
            share_micro_yen=price * 7 // 10,
        )
        at = day + timedelta(seconds=draw.randrange(80_000))
        return Entry(
            id=f"crw_{draw.randbytes(12).hex()}", at=at, terms=terms, detail={"url_path": path}
        )
