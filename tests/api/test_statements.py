import csv
import io
from decimal import Decimal

import httpx
import pytest

from sekisho.api import downloads
from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from tests.support.api import Api
from tests.support.entries import crawl

JUNE = "2026-06-01T09:00:00+09:00"


class May:
    """A month in which one company made 250 crawls of one site, over two days and two models."""

    def __init__(self, world):
        self.world, self.api = world, Api.in_world(world)
        self.runtime = world.runtime("api", as_operator=True)
        site, key = self.api.site("ニュース.example"), self.api.key(company_name="=関所AI")
        self.site_id, self.owner = site["site_id"], site["owner_token"]
        self.key_id, self.key = key["api_key_id"], key["api_key"]
        self.post(range(200))
        self.post(range(200, 250), item="perplexity", at="2026-05-14T23:59:59.999+09:00")

    def post(self, numbers, **terms):
        entries = [crawl(n, payer=self.key_id, payee=self.site_id, **terms) for n in numbers]
        Ledger(self.runtime).post(entries)

    def close(self, at=JUNE):
        self.world.clock.set(at)
        self.world.invoke("close")

    def listed(self, query, token):
        items, cursor = [], ""
        while cursor is not None:
            page = self.api.get(
                f"/crawls?limit=60&{query}&{httpx.QueryParams(cursor=cursor)}", token
            )
            items, cursor = items + page["items"], page["next_cursor"]
        return items

    def sheet(self, path, token):
        return rows_of(self.api.send("GET", path, token).raise_for_status().content)


def rows_of(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


@pytest.fixture
def may(world):
    world.settings |= {
        "ISSUER_NAME": "関所株式会社",
        "ISSUER_REGISTRATION_NUMBER": "T1234567890123",
    }
    return May(world)


def test_both_sides_page_through_the_crawls_behind_their_totals(may):
    for token, query in ((may.owner, "month=2026-05"), (may.key, "from=2026-05-01&to=2026-05-31")):
        listed = may.listed(query, token)
        assert len({each["crawl_id"] for each in listed}) == len(listed) == 250
        assert sum(each["charge_jpy"] for each in listed) == 300
    assert len(may.listed("from=2026-05-14&to=2026-05-14", may.key)) == 50
    assert len(may.listed("month=2026-05&crawler_model=OpenAI_GPT", may.owner)) == 200
    assert may.listed("charge_type=free", may.key) == []


def test_a_crawl_is_found_by_its_two_parties_and_nobody_else(may):
    for token in (may.owner, may.key, may.api.operator):
        found = may.api.get("/crawls/crw_7", token)
        assert (found["url_path"], found["publisher_share_jpy"]) == ("/articles/7", Decimal("0.84"))
    stranger = may.api.key()["api_key"]
    may.api.get("/crawls/crw_7", stranger, expect=404)
    may.api.get(f"/crawls?api_key_id={may.key_id}", stranger, expect=404)
    assert may.listed(f"site_id={may.site_id}", stranger) == []


def test_an_invoice_shows_what_a_qualified_invoice_must(may):
    may.close()
    (listed,) = may.api.get("/statements", may.key)["items"]
    invoice = may.api.get(f"/statements/{listed['number']}", may.key)
    assert invoice["issuer"]["registration_number"] == "T1234567890123"
    assert (invoice["addressee"], invoice["due_on"]) == ("=関所AI", "2026-06-30")
    assert invoice["totals"] == {
        "subtotal_jpy": 300,
        "tax_percent": 10,
        "tax_jpy": 30,
        "total_jpy": 330,
        "qualified": True,
    }
    assert [(row["quantity"], row["amount_jpy"]) for row in invoice["rows"]] == [
        (200, 240),
        (50, 60),
    ]
    may.api.get(f"/statements/{listed['number']}", may.owner, expect=404)
    assert may.sheet(f"/statements/{listed['number']}.csv", may.key)[0]["addressee"] == "'=関所AI"


def test_a_late_crawl_is_listed_as_late_under_the_next_month(may):
    may.close()
    may.post([999])
    assert [
        (each["crawl_id"], each["late"]) for each in may.listed("month=2026-06", may.owner)
    ] == [("crw_999", True)]
    assert len(may.listed("month=2026-05", may.owner)) == 250


def test_the_operator_credits_once_and_marks_a_payout_paid(may):
    credit = {"account": may.key_id, "amount_jpy": "¥100", "reason": "Goodwill"}
    may.api.post("/credits", may.key, credit, expect=403)
    may.api.client.headers["Idempotency-Key"] = "first"
    assert may.api.post("/credits", may.api.operator, credit) == may.api.post(
        "/credits", may.api.operator, credit
    )
    may.close()
    invoice, payout = may.api.get("/statements", may.api.operator)["items"]
    assert (invoice["amount_jpy"], payout["amount_jpy"]) == (220, 210)

    paid = f"/statements/{payout['number']}/paid"
    may.api.post(paid, may.owner, expect=403)
    assert may.api.post(paid, may.api.operator)["paid_on"] == "2026-06-01"
    assert may.api.get("/revenue/report?month=2026-05", may.owner)["payout_status"] == "paid"
    assert may.api.call("DELETE", paid, may.api.operator)["status"] == "scheduled"


def test_a_feed_partner_reads_its_own_statements_and_no_crawls(may):
    terms = Terms(
        source=Source.FEED, payer="partner:acme", item="openai", price_micro_yen=2_500_000
    )
    Ledger(may.runtime).post(
        [Entry(id=f"feed_{n}", at=may.world.clock.now(), terms=terms) for n in range(9)]
    )
    may.close()
    token = Parties(may.runtime).issue_token("partner:acme")
    assert [each["amount_jpy"] for each in may.api.get("/statements", token)["items"]] == [24]
    may.api.get("/crawls", token, expect=403)
    may.api.get("/statements", token[:-1] + "x", expect=401)


def test_the_monthly_csv_holds_the_report(may):
    rows = may.sheet("/revenue/report.csv?month=2026-05", may.owner)
    assert {(row["crawler_model"], row["revenue_jpy"], row["net_payout_jpy"]) for row in rows} == {
        ("openai_gpt", "240", "210"),
        ("perplexity", "60", "210"),
    }


@pytest.mark.parametrize("bound", ["_INLINE_CRAWLS", "_INLINE_BYTES"])
def test_a_large_download_becomes_an_export_with_the_same_rows(may, monkeypatch, bound):
    at_once = may.sheet("/crawls.csv?month=2026-05", may.owner)
    monkeypatch.setattr(downloads, bound, 249)
    export = (
        "/exports/" + may.api.get("/crawls.csv?month=2026-05", may.owner, expect=202)["export_id"]
    )
    assert may.api.get(export, may.owner)["status"] == "running"
    may.world.deliver("export")
    may.api.get(export, may.key, expect=404)
    assert rows_of(httpx.get(may.api.get(export, may.owner)["url"]).content) == at_once
    assert len(at_once) == 250


def test_a_crawl_is_found_by_its_id_in_its_own_case_or_in_capitals(api, world):
    Ledger(world.runtime("meter")).post([crawl("01HXZ"), crawl("abc")])

    found = [api.get(f"/crawls/{typed}", api.operator) for typed in ("crw_01HXZ", "CRW_ABC")]

    assert [each["crawl_id"] for each in found] == ["crw_01HXZ", "crw_abc"]
