"""Each role in Chromium, against a live sandbox."""

import codecs
import csv
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from sekisho.core.calendar import add_months
from sekisho.core.messages import Reply
from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from sekisho.sandbox.running import sandbox as start_sandbox
from sekisho.sandbox.serving import serve
from tests.support.api import Api
from tests.support.browser import PHONE, Person, chromium
from tests.support.entries import crawl
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """A sandbox of its own, because a month is closed in it."""
    with start_sandbox(tmp_path_factory.mktemp("dashboard")) as running:
        api, runtime = Api.in_sandbox(running), running.stack.runtime("close")
        site, key = api.site("closed.example"), api.key(company_name="株式会社サンプル")
        month = add_months(runtime.calendar.month(runtime.clock.now()), -2)
        parties = {"payer": key["api_key_id"], "payee": site["site_id"]}
        entries = [crawl(n, f"{month}-10T12:00:00+09:00", **parties) for n in range(100)]
        answer = Terms(
            source=Source.FEED, payer="partner:acme", item="openai", price_micro_yen=250_000_000
        )
        Parties(runtime).name("partner:acme", "Acme")
        Ledger(runtime).post([*entries, Entry(id="answer", at=entries[0].at, terms=answer)])
        running.stack.invoke("close", {})
        partner_token = Parties(runtime).issue_token("partner:acme")
        yield SimpleNamespace(
            sandbox=running, api=api, site=site, key=key, partner_token=partner_token
        )


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def arrive(browser, stack):
    people = []

    def arrive(token=None, **options):
        people.append(person := Person(browser, stack.sandbox.api_url, **options))
        person.page.goto("/")
        return person.sign_in(token) if token else person

    yield arrive
    assert [complaint for person in people for complaint in person.complaints] == []
    for person in people:
        person.context.close()


def rows_of(download):
    assert download.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(download.decode("utf-8-sig").splitlines()))


def reloaded(person, text):
    person.page.reload()
    return text in person.main.inner_text()


def test_a_publisher_signs_up_sets_a_price_is_crawled_and_downloads_the_month(stack, arrive):
    received = []
    with (
        serve(lambda request: Reply(200, {"Content-Type": "text/html"}, b"<p>News")) as origin,
        serve(lambda request: received.append(request.json()) or Reply(204)) as hooks,
    ):
        person = arrive()
        person.follow("Register a site")
        person.fill({"Domain": "https://Daily.example/", "E-mail address": "desk@daily.example"})
        person.press("Register")
        site_id = stack.api.get("/sites/me", person.secret())["site_id"]
        expect(person.main).to_contain_text(f"sekisho-verification={site_id}")
        person.fill({"Origin": origin})
        person.press("Save origin")
        stack.api.post(f"/sites/{site_id}/activate", stack.api.operator)  # no DNS knows the domain

        person.follow("Prices")
        person.page.get_by_label("Paywall").check()
        person.fill({"Pattern 1": "/premium/", "Price of pattern 1": "50"})
        person.press("Save prices")
        expect(person.page.get_by_role("status")).to_contain_text("Saved")

        person.follow("Webhook")
        person.fill({"Endpoint URL": hooks})
        person.press("Save")
        assert person.secret().startswith("whsec_")
        person.press("Send a test event")
        expect(person.main).to_contain_text("The test event was delivered")

        key = stack.api.key(approved=False)
        approval = f"/api-keys/{key['api_key_id']}/approve"
        stack.api.post(approval, stack.api.operator, {"free_tier_limit": 0})
        page = f"{stack.sandbox.edge_url}/premium/story"
        crawler = {"Host": "daily.example", "User-Agent": "GPTBot/1.2"}
        assert stack.api.client.get(page, headers=crawler).status_code == 402
        paying = crawler | {"X-HackII-API-Key": key["api_key"]}
        assert stack.api.client.get(page, headers=paying).status_code == 200
        eventually(lambda: len(received) == 2)

    person.follow("Revenue")
    eventually(lambda: reloaded(person, "/premium/story"))
    expect(person.main).to_contain_text(re.compile(r"Your payout\s*¥35.*earned\s*¥35", re.S))
    name, body = person.download()
    assert re.fullmatch(r"revenue-\d{4}-\d\d\.csv", name)
    (row,) = rows_of(body)
    assert (row["crawler_model"], row["net_payout_jpy"]) == ("openai_gpt", "35")


def test_a_company_asks_for_a_key_is_approved_and_rotates_it(stack, arrive):
    company = arrive()
    company.follow("Request an API key")
    company.fill({"Company name": "Journey AI", "E-mail address": "not an address"})
    company.page.get_by_label("perplexity").check()
    company.press("Request key")
    expect(company.page.get_by_role("alert")).to_contain_text("is not an e-mail address")
    company.fill({"E-mail address": "bots@journey.example", "Monthly cap (yen)": "5,000"})
    company.press("Request key")
    first_key = company.secret()
    expect(company.main).to_contain_text("Awaiting approval")

    operator = arrive(stack.api.operator)
    request = operator.page.get_by_role("region", name="Journey AI")
    request.get_by_label("Free crawls a month").fill("200")
    request.get_by_role("button", name="Approve").click()
    expect(operator.main).to_contain_text("The key is approved")

    company.page.reload()
    expect(company.main).to_contain_text("0 of 200 crawls")
    expect(company.main).to_contain_text("¥0 of ¥5,000")
    company.follow("Account")
    company.confirm("Rotate the key", "Issue a new key")
    stack.api.get("/billing/usage", company.secret())
    stack.api.get("/billing/usage", first_key, expect=401)


def test_a_company_reads_prints_and_downloads_its_invoice_in_japanese_on_a_phone(stack, arrive):
    company = arrive(stack.key["api_key"], viewport=PHONE, locale="ja-JP")
    company.follow("請求書")
    company.follow("INV-")
    expect(company.main).to_contain_text("株式会社サンプル 御中")
    company.page.emulate_media(media="print")
    expect(company.page.get_by_role("button").or_(company.page.get_by_role("link"))).to_have_count(
        0
    )
    expect(company.page.get_by_role("row", name="ご請求金額（税込） ¥132")).to_be_visible()

    company.page.emulate_media(media="screen")
    company.follow("English")
    assert rows_of(company.download()[1])[0]["addressee"] == "株式会社サンプル"
    company.follow("See the crawls")
    assert len(rows_of(company.download()[1])) == 100


def test_the_operator_pays_out_gives_a_credit_and_resets_a_lost_token(stack, arrive):
    operator, owner = arrive(stack.api.operator), arrive(stack.site["owner_token"])
    operator.follow("Payouts")
    operator.follow("PAY-")
    operator.press("Mark as paid")
    expect(operator.main).to_contain_text("Marked as paid")
    owner.follow("Statements")
    expect(owner.page.get_by_role("row", name="PAY-")).to_contain_text(re.compile(r"¥84\s*Paid"))

    operator.follow("Invoices")
    operator.follow("INV-")
    operator.follow("Issue a credit")
    operator.fill({"Amount (yen, before tax)": "20", "Reason": "障害のお詫び"})
    operator.press("Issue the credit")
    expect(operator.page.get_by_role("row", name="障害のお詫び")).to_contain_text("−¥20")

    operator.follow("Sites")
    operator.page.get_by_role("row", name="closed.example").get_by_text("Manage").click()
    operator.confirm("Reset the token", "Issue a new token")
    token = operator.secret()
    owner.page.reload()
    expect(owner.page.get_by_role("heading", level=1)).to_have_text("Sign in")
    owner.sign_in(token, at=owner.page.url)
    expect(owner.page.get_by_role("heading", level=1)).to_have_text("Statements")


def test_a_feed_partner_reaches_an_invoice_by_keyboard_alone(stack, arrive):
    page = arrive().page

    def tab_to(target):
        for _ in range(12):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {target}")

    def enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    tab_to(page.get_by_label("Token or API key"))
    page.keyboard.insert_text(stack.partner_token)
    enter()
    tab_to(page.get_by_role("link", name="INV-"))
    enter()
    expect(page.get_by_role("row", name="AI answers: openai")).to_contain_text("¥250")
    tab_to(page.get_by_role("button", name="Sign out"))
    enter()
    expect(page.get_by_role("status")).to_have_text("You have signed out.")
