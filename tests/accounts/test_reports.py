from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from sekisho.crawl.crawlers import recognise
from sekisho.crawl.unpaid import Unpaid
from sekisho.ledger import storage
from sekisho.ledger.entries import Source
from sekisho.ledger.lines import Line
from sekisho.ledger.periods import Periods
from sekisho.ledger.posting import Ledger
from sekisho.ledger.statements import Statements
from tests.support.accounts import bill
from tests.support.entries import crawl


@pytest.fixture
def books(world):
    return world.runtime("api", as_operator=True)


def roll(books, quantity, **terms):
    """The rollup that so many crawls would leave, without the time it takes to post them."""
    line = Line(crawl(0, **terms).terms, "2026-05", "2026-05")
    line.days[date(2026, 5, 10)] = quantity
    table = books.table("BOOKS_TABLE")
    Periods(table).note("2026-05", "2026-05")
    table.write(storage.add_to_line(line))


def test_42180_crawls_with_1000_free_cost_49416_yen(api, books):
    key, site = api.key(), api.site()
    parties = {"payer": key["api_key_id"], "payee": site["site_id"]}
    roll(books, 1000, price=0, free=True, **parties)
    roll(books, 41_180, **parties)

    assert api.get("/billing/usage", key["api_key"]) == {
        "period": {"from": "2026-05-01", "to": "2026-05-31"},
        "total_crawls": 42_180,
        "free_tier_used": 1000,
        "billable_crawls": 41_180,
        "estimated_charge_jpy": 49_416,
        "credits_jpy": 0,
        "breakdown_by_site": [
            {
                "site_id": site["site_id"],
                "site_domain": "news.example",
                "crawls": 42_180,
                "charge_jpy": 49_416,
            }
        ],
    }


def test_3420_crawls_by_three_models_pay_out_2873_yen(api, books):
    site = api.site()
    for model, quantity in [("openai_gpt", 2100), ("google_gemini", 800), ("perplexity", 520)]:
        roll(books, quantity, payee=site["site_id"], item=model)
    roll(books, 77, payee=site["site_id"], price=0, free=True)

    report = api.get("/revenue/report?month=2026-05", site["owner_token"])

    assert report | {"breakdown_by_day": None} == {
        "month": "2026-05",
        "total_crawls_billed": 3420,
        "free_crawls": 77,
        "gross_revenue_jpy": 4104,
        "platform_fee_jpy": 1231,
        "net_payout_jpy": 2873,
        "credits_jpy": 0,
        "exact_gross_revenue_jpy": 4104,
        "exact_share_jpy": Decimal("2872.8"),
        "payout_status": "scheduled",
        "payout_date": "2026-06-30",
        "breakdown_by_model": {
            "openai_gpt": {"crawls": 2100, "revenue_jpy": 2520},
            "google_gemini": {"crawls": 800, "revenue_jpy": 960},
            "perplexity": {"crawls": 520, "revenue_jpy": 624},
        },
        "breakdown_by_day": None,
    }
    assert [day["revenue_jpy"] for day in report["breakdown_by_day"]] == [0] * 9 + [4104] + [0] * 21


def test_usage_counts_both_end_days_in_the_billing_time_zone(api, books):
    key, site = api.key(), api.site()
    times = ["04-29T14:59:59", "04-29T15:00:00", "05-02T14:59:59", "05-02T15:00:00"]
    for number, time in enumerate(times):
        bill(books, site, [number], at=f"2026-{time}Z", payer=key["api_key_id"], price=1_950_000)

    usage = api.get("/billing/usage?from=2026/4/30&to=2026年5月2日", key["api_key"])

    assert (usage["total_crawls"], usage["estimated_charge_jpy"]) == (2, Decimal("3.9"))


def test_a_period_that_makes_no_sense_is_refused_with_the_reason(api):
    secret = api.key()["api_key"]
    for query, cause in [
        ("from=2026-05-02&to=2026-05-01", "before it begins"),
        ("from=01/02/2026", "write it like"),
        ("from=2026-02-30", "not a date"),
        ("from=2000-01-01", "60 months"),
    ]:
        assert cause in api.get(f"/billing/usage?{query}", secret, expect=422)["detail"]


def test_a_credit_lowers_the_yen_but_is_no_crawl_and_the_parts_still_add_up(api, books):
    key, site = api.key(), api.site()
    for number, model in enumerate("abc"):
        bill(books, site, [number], payer=key["api_key_id"], item=model, price=1_950_000)
    credit = crawl(9, price=-1_000_000, payer=key["api_key_id"], payee=site["site_id"])
    Ledger(books).post([replace(credit, terms=replace(credit.terms, source=Source.CREDIT))])

    usage = api.get("/billing/usage", key["api_key"])
    report = api.get("/revenue/report", site["owner_token"])

    assert (usage["total_crawls"], usage["estimated_charge_jpy"]) == (3, Decimal("4.85"))
    assert (report["total_crawls_billed"], report["gross_revenue_jpy"]) == (3, 4)
    assert [each["revenue_jpy"] for each in report["breakdown_by_model"].values()] == [2, 2, 1]
    assert report["credits_jpy"] == usage["credits_jpy"] == -1


def test_a_closed_month_matches_its_statement_and_a_late_crawl_joins_the_next(api, world, books):
    site = api.site()
    bill(books, site, range(7))
    world.clock.set("2026-06-10T12:00:00+09:00")
    world.invoke("close")
    bill(books, site, [7], at="2026-05-31T23:00:00+09:00")
    (statement,) = Statements(books).of_account(site["site_id"])
    Statements(books).mark_paid(statement.number, date(2026, 6, 10))

    may = api.get("/revenue/report?month=2026-05", site["owner_token"])
    june = api.get("/revenue/report", site["owner_token"])

    assert (may["net_payout_jpy"], may["payout_status"]) == (statement.amount_yen, "paid")
    assert (may["total_crawls_billed"], june["total_crawls_billed"]) == (7, 1)
    assert june["breakdown_by_day"][0]["day"] == "2026-05-31"


def visits(site, path, numbers, **terms):
    entries = (crawl(number, payee=site["site_id"], **terms) for number in numbers)
    return [replace(entry, detail={"url_path": path}) for entry in entries]


def ranked(report):
    return [(each["path"], each["crawls"], each["revenue_jpy"]) for each in report["items"]]


def test_top_paths_rank_a_quiet_month_exactly(api, books):
    site = api.site()
    Ledger(books).post(
        [
            *visits(site, "/often", range(70)),
            *visits(site, "/dear", [70], price=100_000_000),
            *visits(site, "/often", [71], payer="key_b"),
            *visits(site, "/free", [72], price=0, free=True),
            *visits(api.site("other.example"), "/theirs", [73]),
        ]
    )

    report = api.get("/revenue/top-paths", site["owner_token"])

    assert ranked(report) == [("/dear", 1, 100), ("/often", 71, Decimal("85.2"))]
    assert report["crawls_counted"] == report["total_crawls_billed"] == 72


def test_top_paths_of_a_busy_month_say_that_they_are_a_recent_sample(api, books, monkeypatch):
    monkeypatch.setattr("sekisho.crawl.top_paths._SAMPLE", 20)
    site = api.site()
    Ledger(books).post(
        [
            *visits(site, "/old", range(60), at="2026-05-01T12:00:00+09:00"),
            *visits(site, "/new", range(60, 90)),
            *visits(site, "/dear", range(90, 100), price=5_000_000),
        ]
    )

    report = api.get("/revenue/top-paths", site["owner_token"])

    assert ranked(report) == [("/new", 18, Decimal("21.6")), ("/dear", 2, 10)]
    assert (report["crawls_counted"], report["total_crawls_billed"]) == (20, 100)


def test_the_publisher_sees_who_is_not_paying(api, world, books):
    site = api.site()
    for agent, served in [("GPTBot", True), ("GPTBot", False), ("ClaudeBot", True)]:
        Unpaid(books).count(
            site["site_id"], recognise(agent), served=served, share_micro_yen=840_000
        )
        world.clock.sleep(86_400)

    report = api.get("/revenue/unpaid", site["owner_token"])

    assert (report["served"], report["refused"]) == (2, 1)
    assert report["would_have_earned_jpy"] == Decimal("2.52")
    worst = report["breakdown_by_crawler"][0]
    assert (worst["user_agent"], worst["would_have_earned_jpy"]) == ("GPTBot", Decimal("1.68"))


def test_discovery_pages_through_what_this_key_can_buy_at_its_prices(api):
    secret = api.key()["api_key"]
    priced = api.site("a.example", pricing_overrides={"openai_gpt": Decimal("1.5")})
    change = {
        "path_prices": [
            {"pattern": "/news/", "price_jpy": 10},
            {"pattern": "/theirs/", "price_jpy": 99, "crawler_model": "perplexity"},
        ],
        "crawler_rules": {"OAI-SearchBot": "allow"},
    }
    api.patch("/sites/me", priced["owner_token"], change)
    closed = api.site("b.example")
    api.patch("/sites/me", closed["owner_token"], {"crawler_rules": {"openai_gpt": "block"}})
    api.site("c.example", proven=False)
    api.site("d.example")

    first = api.get("/discovery?limit=2", secret)
    second = api.get(f"/discovery?limit=2&cursor={first['next_cursor']}", secret)

    assert [site["domain"] for site in first["items"] + second["items"]] == [
        "a.example",
        "d.example",
    ]
    offers = {offer["crawler_type"]: offer for offer in first["items"][0]["offers"]}
    assert {kind: offer["price_jpy"] for kind, offer in offers.items()} == {
        "learning": Decimal("1.5"),
        "search": 0,
        "inference": Decimal("1.95"),
    }
    assert offers["inference"]["path_prices"] == [{"pattern": "/news/", "price_jpy": 13}]
