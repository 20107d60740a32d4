import html
import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.api import downloads
from sekisho.api.dashboard.chart import bar_chart
from sekisho.crawl.crawlers import recognise
from sekisho.crawl.unpaid import Unpaid
from sekisho.ledger.credits import issue_credit
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from tests.support.accounts import bill
from tests.support.dashboard import Visitor, words
from tests.support.entries import crawl
from tests.support.showcase import ISSUER, Showcase

MARKUP = '<img src=x>"{0}'


def link(reply, text):
    found = re.search(rf'<a [^>]*href="([^"]*)"[^>]*>{re.escape(text)}</a>', reply.text)
    return found and html.unescape(found[1])


def close(world, month):
    world.clock.set(f"{month}-01T03:00:00+09:00")
    world.invoke("close")


def test_revenue_shows_the_statements_yen_and_leads_to_every_crawl_behind_it(
    world, site, publisher
):
    runtime = world.runtime("api")
    bill(runtime, site, range(103))
    bill(runtime, site, ["other"], item="perplexity")
    bill(runtime, site, ["free"], price=0, free=True)
    page = publisher.get("/")
    assert "Your payout ¥87 Scheduled for Jun 30, 2026 Gross revenue ¥124" in words(page)
    assert "May 15: ¥124.8" in words(page) and re.search(r"/articles/\w+ 1 ¥1.2", words(page))

    listed, target = [], link(page, "openai_gpt")
    while target:
        page = publisher.get(target)
        listed += re.findall(r"<code>(crw_\w+)", page.text)
        target = link(page, "Next page")
    assert sorted(listed) == sorted(f"crw_{number}" for number in range(103))
    assert "Crawls: 103 · ¥123.6" in words(page)
    assert "/articles/other" in words(publisher.get(f"{page.url.path}?crawl_id=+crw_other+"))


def test_top_paths_say_when_they_are_a_sample(world, site, publisher, monkeypatch):
    bill(world.runtime("api"), site, range(10))
    assert "recent crawls" not in words(publisher.get("/"))
    monkeypatch.setattr("sekisho.crawl.top_paths._SAMPLE", 4)
    assert "Among 4 recent crawls of 10" in words(publisher.get("/"))


def test_a_publisher_sees_what_they_would_have_earned(world, site, publisher):
    unpaid = Unpaid(world.runtime("api"))
    for served in (True, True, False):
        unpaid.count(site["site_id"], recognise("GPTBot"), served=served, share_micro_yen=840_000)
    page = words(publisher.get(link(publisher.get("/"), "¥2.52")))
    assert "GPTBot OpenAI 2 1 ¥2.52" in page and "Turn on the paywall" in page


def test_usage_stands_beside_the_free_tier_and_the_cap_which_a_credit_does_not_raise(
    world, api, site
):
    key, runtime = api.key(monthly_cap_jpy=100), world.runtime("api")
    payer = key["api_key_id"]
    bill(runtime, site, range(3), price=0, free=True, payer=payer)
    bill(runtime, site, range(3, 13), payer=payer)
    issue_credit(runtime, payer=payer, micro_yen=2_000_000, reason="Outage")
    page = words(Visitor(world, key["api_key"]).get("/"))
    for expected in ("charge ¥10 ", "3 of 1,000 crawls", "¥12 of ¥100", "news.example 13 ¥12"):
        assert expected in page


def test_a_sum_of_fractions_is_shown_without_trailing_zeros(world, api, site):
    key, runtime = api.key(monthly_cap_jpy=100), world.runtime("api")
    bill(runtime, site, range(10), payer=key["api_key_id"])
    issue_credit(runtime, payer=key["api_key_id"], micro_yen=2_500_000, reason="Outage")
    assert "¥12 of ¥100" in words(Visitor(world, key["api_key"]).get("/"))


def test_a_list_of_statements_is_headed_by_a_partners_name_and_by_no_other(world, site, publisher):
    parties = Parties(world.runtime("api"))
    parties.name("partner:acme", "Acme KK")
    partner = Visitor(world, parties.issue_token("partner:acme"))
    assert words(partner.get("/")).startswith("Invoices Acme KK Nothing")
    own = publisher.get(f"/sites/{site['site_id']}/statements")
    assert words(own).startswith("Statements Nothing")


def test_a_qualified_invoice_has_every_required_item_and_marks_late_rows(world, api, site):
    world.settings |= ISSUER
    key, runtime = api.key(company_name="株式会社サンプル"), world.runtime("api")
    bill(runtime, site, ["may"], payer=key["api_key_id"])
    close(world, "2026-06")
    terms = {"payer": key["api_key_id"], "payee": site["site_id"]}
    june = [crawl(n, "2026-06-01T02:00:00+09:00", price=101_500_000, **terms) for n in range(10)]
    Ledger(runtime).post([*june, crawl("late", price=4_000_000, **terms)])
    close(world, "2026-07")

    page = words(Visitor(world, key["api_key"], "ja").get("/statements/INV-202606-00001"))
    for required in (
        "適格請求書 番号 INV-202606-00001 発行日 2026年7月1日",
        "サンプル関所株式会社 登録番号：T0000000000000",
        "株式会社サンプル 御中",
        "取引期間 2026年6月1日〜2026年6月30日",
        "クロール利用料（openai_gpt） 2026年6月 · 学習 10 ¥101.5 ¥1,015",
        "クロール利用料（openai_gpt） 締め後計上 2026年5月 · 学習 1 ¥4 ¥4",
        "10%対象（税抜） ¥1,019 消費税（10%） ¥101 ご請求金額（税込） ¥1,120",
    ):
        assert required in page
    assert "適格請求書ではありません" not in page
    payout = words(Visitor(world, site["owner_token"]).get("/statements/PAY-202606-00001"))
    assert "Gross revenue ¥1,019 Platform fee −¥305 Net payout ¥714" in payout


def test_an_invoice_without_a_registration_number_says_that_it_is_not_qualified(world, api, site):
    bill(world.runtime("api"), site, [1], payer=api.key()["api_key_id"])
    close(world, "2026-06")
    page = words(Visitor(world, api.operator).get("/statements/INV-202605-00001"))
    assert "This is not a qualified invoice" in page and "Qualified invoice" not in page


def test_the_operator_marks_a_payout_paid_and_takes_the_mark_off(world, api, site):
    bill(world.runtime("api"), site, range(10))
    close(world, "2026-06")
    operator, number = Visitor(world, api.operator), "PAY-202605-00001"
    assert "Outstanding ¥9 Paid ¥0" in words(operator.get("/operator/payouts"))
    assert "Outstanding ¥0 Paid ¥9" in words(operator.post("/operator/payouts/paid", number=number))
    operator.post(f"/statements/{number}/unpaid")
    assert operator.post(f"/statements/{number}/paid", paid_on="2026-06-02").status_code == 422
    assert api.get(f"/statements/{number}", api.operator)["status"] == "scheduled"


def test_a_large_download_is_prepared_in_the_background(world, site, publisher, monkeypatch):
    monkeypatch.setattr(downloads, "_INLINE_CRAWLS", 2)
    bill(world.runtime("api"), site, range(3))
    waiting = publisher.get(f"/sites/{site['site_id']}/crawls.csv")
    assert "Preparing your file" in words(waiting) and waiting.headers["refresh"]
    world.deliver("export")
    ready = publisher.get(waiting.url)
    assert "Rows: 3" in words(ready) and "crawls.csv?" in link(ready, "Download CSV")


def test_what_people_typed_stays_text(world, api, site):
    key, runtime = api.key(company_name=MARKUP), world.runtime("api")
    entry = crawl(1, payer=key["api_key_id"], payee=site["site_id"])
    entry.detail["url_path"] = "/%3Cimg src=x%3E"
    Ledger(runtime).post([entry])
    issue_credit(runtime, payer=key["api_key_id"], micro_yen=1, reason=MARKUP)
    close(world, "2026-06")
    operator = Visitor(world, api.operator, "ja")
    for path in (
        "/operator/keys",
        "/operator/invoices",
        "/statements/INV-202605-00001",
        f"/keys/{key['api_key_id']}/account",
        f"/keys/{key['api_key_id']}/crawls?month=2026-05",
        f"/operator/credits?account={MARKUP}",
        f"/sites/{MARKUP}",
    ):
        text = operator.get(path).text
        assert "&lt;img src=x&gt;" in text and "<img src=x" not in text, path


def test_no_odd_query_breaks_a_page(world):
    showcase = Showcase(world, crawls=20)
    operator = Visitor(world, showcase.api.operator)
    names = ("month", "from", "cursor", "site", "crawl_id", "domain", "account", "done", "lang")
    queries = [{"month": "2000-01"}, {"month": "2999-12"}, {"cursor": "~~/~"}, {"cursor": "!"}]
    queries += [dict.fromkeys(names[2:], "\x00"), dict.fromkeys(names[3:], "あ" * 900)]
    queries += [dict.fromkeys(names, "2026-05-01")]
    for path in {path for paths in showcase.pages().values() for path in paths}:
        if re.search("crawls|operator|webhook|catalogue|_[0-9a-f]+$", path):
            for query in queries:
                assert operator.get(path, params=query).status_code < 500, (path, query)


@pytest.mark.parametrize("path", ["//elsewhere.example/x", "/\\elsewhere.example"])
def test_no_path_makes_a_link_lead_to_another_host(world, path):
    page = Visitor(world).get(f"https://api.example{path}")
    assert re.match(r"/[^/\\]", link(page, "日本語"))


@given(st.lists(st.integers(0, 10**15), min_size=1, max_size=31))
def test_bars_are_in_proportion_under_a_few_round_levels(micro_yen):
    amounts = {date(2026, 5, 1 + n): Decimal(each) / 10**6 for n, each in enumerate(micro_yen)}
    chart = bar_chart(amounts)
    top = max(chart.levels)
    assert 2 <= len(chart.levels) <= 5 and chart.levels[top] == 100
    assert max(amounts.values()) <= top <= 2 * max(*amounts.values(), 1)
    for bar in chart.bars:
        assert bar.height == pytest.approx(float(100 * amounts[bar.day] / top))
    assert all("E" not in f"{level:,}" for level in chart.levels)
