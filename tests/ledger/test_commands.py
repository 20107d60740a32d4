"""Two months' books as an accountant works them, against figures reckoned from the rules alone."""

import json

import pytest

from sekisho.core.items import Key
from sekisho.core.money import parse_yen
from sekisho.core.writes import Update
from sekisho.ledger.credits import issue_credit
from sekisho.ledger.parties import Parties
from sekisho.sandbox.deploy import PROJECT
from tests.support.queues import Message, sqs_event

SAMPLE_EVENT = json.loads((PROJECT / "events/meter/billable.json").read_text())["Records"][0]


class Accountant:
    def __init__(self, world, sekisho):
        self.world, self._sekisho = world, sekisho
        self.runtime = world.runtime("close", as_operator=True)
        for account in ("key_a", "key_b", "site_a", "site_b"):
            Parties(self.runtime).name(account, account.upper())

    def run(self, *arguments, status=0):
        return self._sekisho(*arguments, on=self.world.deployment.sandbox, status=status)

    def ask(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def meter(self, count, key, site, yen, at):
        event = json.loads(SAMPLE_EVENT["body"])
        event.pop("publisher_share_jpy", None)
        event |= {"api_key_id": key, "site_id": site, "unit_price_jpy": yen, "timestamp": at}
        bodies = [event | {"crawl_id": f"crw_{key}{site}{at}{n}"} for n in range(count)]
        messages = [Message(str(n), json.dumps(body), 0, 1) for n, body in enumerate(bodies)]
        assert self.world.invoke("meter", sqs_event(messages)) == {"batchItemFailures": []}

    def close(self, at):
        self.world.clock.set(at)
        self.world.invoke("close")


@pytest.fixture
def accountant(world, sekisho):
    """December 2023 is closed. It ends at 15:00 UTC, where the last crawl falls into January."""
    accountant = Accountant(world, sekisho)
    world.clock.set("2024-01-01T00:30:00+09:00")
    accountant.meter(7, "key_a", "site_a", "0.333333", "2023-11-30T15:00:00Z")
    accountant.meter(13, "key_a", "site_b", "19.99", "2023-12-31T14:59:59.999Z")
    accountant.meter(3, "key_b", "site_a", "1234.567", "2023-12-15T00:00:00Z")
    accountant.meter(1, "key_b", "site_a", "1234.567", "2023-12-31T15:00:00Z")
    accountant.close("2024-01-01T01:00:00+09:00")
    return accountant


def amounts(listed):
    return {row["number"]: (row["account"], row["tax_jpy"], row["amount_jpy"]) for row in listed}


def test_awkward_prices_late_crawls_and_a_shared_credit_come_out_to_the_yen(accountant):
    accountant.world.clock.set("2024-01-05T12:00:00+09:00")
    accountant.meter(2, "key_a", "site_b", "19.99", "2023-12-20T00:00:00Z")
    accountant.meter(1, "key_a", "site_a", "0.5", "2024-01-05T00:00:00Z")
    shared = {"payee": "site_a", "payee_micro_yen": parse_yen("30.25")}
    issue_credit(
        accountant.runtime, payer="key_b", micro_yen=parse_yen("100.5"), reason="Outage", **shared
    )
    accountant.close("2024-02-01T01:00:00+09:00")

    assert amounts(accountant.ask("statements", "--month", "2023/12")) == {
        "INV-202312-00001": ("key_a", 26, 288),  # 2.333331 + 259.87
        "INV-202312-00002": ("key_b", 370, 4073),  # 3,703.701
        "PAY-202312-00001": ("site_a", None, 2595),  # 3,706.034331, the platform's 1,111.8103
        "PAY-202312-00002": ("site_b", None, 182),  # 259.87, the platform's 77.961
    }
    january = accountant.ask("statements")
    assert amounts(january) == {
        "INV-202401-00001": ("key_a", 4, 44),  # 39.98, late, + 0.5
        "INV-202401-00002": ("key_b", 113, 1247),  # 1,234.567 - 100.5
        "PAY-202401-00001": ("site_a", None, 834),  # 1,134.567, the platform's 300.2701
        "PAY-202401-00002": ("site_b", None, 28),  # 39.98, the platform's 11.994
    }
    assert {row["due_on"] for row in january} == {"2024-02-29"}
    assert accountant.run("audit").stdout.splitlines() == [
        "28 entries: payers -5,140.451331, publishers 3,638.415931, platform 1,502.0354 yen",
        "2023-12: invoices 4,361 = payouts 2,777 + platform 1,188 + tax 396 + rounding 0",
        "2024-01: invoices 1,291 = payouts 862 + platform 311 + tax 117 + rounding 1",
        "The books balance.",
    ]


def test_marking_a_statement_paid_again_does_not_lose_its_day(accountant):
    for typed in ("INV-202312-00001", "ｉｎｖ－２０２３１２－１"):
        assert accountant.ask("paid", typed, "--on", "2024-01-28")["paid_on"] == "2024-01-28"
    refusal = accountant.run("paid", "INV-202312-00001", status=1).stderr
    assert "already marked paid on 2024-01-28" in refusal
    assert accountant.ask("statements")[0]["paid_on"] == "2024-01-28"

    assert accountant.ask("paid", "INV-202312-00001", "--undo")["status"] == "issued"
    assert accountant.ask("paid", "INV-202312-00001", "--on", "2024-01-29")["status"] == "paid"


def test_a_slip_in_the_day_of_payment_is_refused(accountant):
    paid = ("paid", "INV-202312-00001", "--on")
    assert "before the month" in accountant.run(*paid, "2023-01-28", status=2).stderr
    assert "--undo" in accountant.run(*paid, "2024-01-28", "--undo", status=2).stderr


def test_a_reference_makes_one_credit_however_it_is_typed(accountant):
    credit = ("credit", "key_a", "¥1,200", "--reason", "Outage", "--reference")
    made = [accountant.ask(*credit, typed) for typed in ("T-1042", " t-1042", "Ｔ－１０４２")]
    assert made == [made[0]] * 3
    assert made[0]["amount_jpy"] == 1200


def test_a_repeated_credit_says_that_it_changed_nothing(accountant):
    credit = ("credit", "key_a", "1200", "--reason", "Outage", "--reference", "T-1")
    assert accountant.run(*credit).stdout.startswith("Credited 1,200 yen")
    assert accountant.run(*credit).stdout.startswith("Nothing has changed")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["acme", "5"], "partner:NAME"),
        (["key_a", "5", "--site", "news.example", "--site-yen", "1"], "site_"),
        (["key_a", "5", "--site", "site_a", "--site-yen", "6"], "the whole credit"),
    ],
)
def test_a_mistaken_credit_says_what_to_type(accountant, arguments, named):
    assert named in accountant.run("credit", *arguments, "--reason", "Outage", status=2).stderr


def test_the_audit_reports_what_it_cannot_read(accountant):
    entries, books = map(accountant.runtime.table, ("ENTRIES_TABLE", "BOOKS_TABLE"))
    entry_id = next(entries.scan())["pk"]
    entries.write(Update(Key(entry_id), remove=["terms"]))
    books.write(Update(Key("statements#2023-12", "PAY-202312-00001"), remove=["totals"]))
    report = accountant.run("audit", status=1).stdout
    assert f"entry {entry_id} cannot be read" in report
    assert "a statement of 2023-12 cannot be read" in report
