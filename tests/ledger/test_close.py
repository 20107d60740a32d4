from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.core.items import Key
from sekisho.core.writes import Delete, Update
from sekisho.ledger.audit import audit
from sekisho.ledger.balance import balance
from sekisho.ledger.books import Books
from sekisho.ledger.close import Closing, drafts
from sekisho.ledger.credits import issue_credit
from sekisho.ledger.entries import Source, Terms
from sekisho.ledger.lines import Line
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger
from sekisho.ledger.statements import Issuer, Statement, Statements
from sekisho.ledger.totals import InvoiceTotals, PayoutTotals, invoice_totals, rows
from tests.support.entries import crawl

JUNE = "2026-06-01T01:00:00+09:00"
JULY = "2026-07-01T01:00:00+09:00"


@pytest.fixture
def runtime(world):
    world.settings |= {
        "ISSUER_NAME": "関所株式会社",
        "ISSUER_REGISTRATION_NUMBER": "T1234567890123",
    }
    return world.runtime("close", as_operator=True)


def close(world, at):
    world.clock.set(at)
    return world.invoke("close")["closed"]


def test_the_close_freezes_a_month_into_numbered_statements(world, runtime):
    models = ["openai_gpt"] * 2100 + ["google_gemini"] * 800 + ["perplexity"] * 520
    Ledger(runtime).post([crawl(n, item=model) for n, model in enumerate(models)])
    Parties(runtime).name("key_a", "Example AI")

    assert close(world, "2026-06-01T00:59:59+09:00") == []
    assert close(world, JUNE) == ["2026-05"]
    assert close(world, JULY) == []

    invoice, payout = Statements(runtime).of_period("2026-05")
    assert (invoice.number, invoice.addressee) == ("INV-202605-00001", "Example AI")
    assert invoice.totals == InvoiceTotals(4104, Decimal(10), 410, 4514)
    assert invoice.qualified
    assert (payout.number, payout.totals) == ("PAY-202605-00001", PayoutTotals(4104, 1231, 2873))
    assert (payout.status, payout.due_on) == ("scheduled", date(2026, 6, 30))
    amounts = {row.item: row.amount_yen for row in rows(Statements(runtime).lines(payout))}
    assert amounts == {"openai_gpt": 2520, "google_gemini": 960, "perplexity": 624}
    assert audit(runtime).differences == []


def test_an_event_after_the_close_goes_on_the_next_statement_marked_late(world, runtime):
    Ledger(runtime).post([crawl(1, price=10_000_000)])
    close(world, JUNE)
    late = crawl(2, price=20_000_000)
    assert Ledger(runtime).post([late, crawl(1, price=10_000_000)]) == ["created", "duplicate"]
    close(world, JULY)

    june, may = Statements(runtime).of_account("key_a")
    assert (may.totals.subtotal_yen, june.totals.subtotal_yen) == (10, 20)
    assert [(row.month, row.late) for row in rows(Statements(runtime).lines(june))] == [
        ("2026-05", True)
    ]
    assert [each.holds for each in audit(runtime).balances] == [True, True]


def test_a_posting_that_races_the_close_moves_to_the_next_period(world, runtime):
    Ledger(runtime).post([crawl(1)])
    world.clock.set(JUNE)
    dynamodb = runtime.aws("dynamodb")

    class ClosesFirst:
        def __getattr__(self, name):
            return getattr(dynamodb, name)

        def transact_write_items(self, **request):
            world.invoke("close")
            return dynamodb.transact_write_items(**request)

    world.cold_start("close")
    world.clients["dynamodb"] = ClosesFirst()
    Ledger(runtime).post([crawl(2)])
    assert Books(runtime).find(["crw_2"])["crw_2"].period == "2026-06"
    assert audit(runtime).differences == []


def test_a_close_that_was_cut_short_resumes_on_its_first_terms(world, runtime):
    Ledger(runtime).post([crawl(n, price=100_000_000, payer=f"key_{n}") for n in range(3)])
    close(world, JUNE)
    books = runtime.table("BOOKS_TABLE")
    books.write(Delete(Key("statements#2026-05", "INV-202605-00002")))
    assert "INV-202605-00002 for key_1 is missing" in audit(runtime).differences[0]

    books.write(Update(Key("closings", "2026-05"), set={"finished": False}))
    world.settings["TAX_PERCENT"] = "12"
    world.cold_start("close")
    close(world, JULY)
    assert Statements(runtime).get(" inv-202605-00002").totals.tax_yen == 10
    assert audit(runtime).differences == []


def test_the_audit_finds_a_changed_statement(world, runtime):
    Ledger(runtime).post([crawl(1, price=100_000_000)])
    close(world, JUNE)
    raised = {"kind": "payout", "gross_yen": 100, "fee_yen": 30, "net_yen": 71}
    key = Key("statements#2026-05", "PAY-202605-00001")
    runtime.table("BOOKS_TABLE").write(Update(key, set={"totals": raised}))
    changed, unbalanced = audit(runtime).differences
    assert "PAY-202605-00001" in changed
    assert unbalanced == "the statements of 2026-05 do not balance"


def test_a_credit_lowers_the_next_invoice_once(world, runtime):
    Ledger(runtime).post([crawl(1, price=1_000_000_000)])
    for account in ("key_a", "site_a"):
        Parties(runtime).name(account, account)
    credit = {"payer": "key_a", "reason": "Outage", "payee": "site_a", "reference": "T-1"}
    for _ in range(2):
        issue_credit(runtime, micro_yen=100_000_000, payee_micro_yen=70_000_000, **credit)
        world.clock.sleep(5)
    with pytest.raises(Conflict):
        issue_credit(runtime, micro_yen=5, payee_micro_yen=1, **credit)
    with pytest.raises(NotFound, match="key_b"):
        issue_credit(runtime, payer="key_b", micro_yen=5, reason="Typo")
    for half in ({"payee": "site_a"}, {"payee_micro_yen": 1}):
        with pytest.raises(Invalid, match="both the site and the part"):
            issue_credit(runtime, payer="key_a", micro_yen=5, reason="Half said", **half)
    close(world, JUNE)
    assert [each.amount_yen for each in Statements(runtime).of_period("2026-05")] == [990, 630]
    assert audit(runtime).differences == []


def test_a_payout_is_scheduled_until_it_is_marked_paid(world, runtime):
    Ledger(runtime).post([crawl(1)])
    close(world, JUNE)
    statements = Statements(runtime)
    assert statements.payout_status("site_a", "2026-05") == "scheduled"
    with pytest.raises(Invalid, match="future"):
        statements.mark_paid("PAY-202605-00001", date(2026, 6, 2))
    with pytest.raises(NotFound):
        statements.mark_paid("PAY-202605-00002", date(2026, 6, 1))
    statements.mark_paid("PAY-202605-00001", date(2026, 6, 1))
    assert statements.payout_status("site_a", "2026-05") == "paid"


def line(payer, payee, price, quantity):
    share = int(price * Decimal("0.7")) if payee else 0
    terms = Terms(
        source=Source.CRAWL,
        payer=payer,
        payee=payee,
        item="x",
        price_micro_yen=price,
        share_micro_yen=share,
    )
    return Line(terms, "2026-05", "2026-05", Counter({date(2026, 5, 1): quantity}))


def test_a_credit_returns_no_more_tax_than_the_same_charge_took():
    taxes = [
        invoice_totals([line("a", "", yen * 10**6, 1)], Decimal(10)).tax_yen for yen in (105, -105)
    ]
    assert taxes == [10, -10]


@given(
    st.lists(
        st.builds(
            line,
            st.sampled_from(["a", "b", "c"]),
            st.sampled_from(["", "x", "y"]),
            st.integers(-(10**8), 10**8),
            st.integers(1, 10**6),
        )
    ),
    st.sampled_from(["0", "8", "10", "7.125"]),
)
def test_any_month_balances_and_its_rows_add_up(lines, tax):
    closing = Closing("2026-05", date(2026, 6, 1), Issuer("", "", ""), Decimal(tax))
    issued = []
    for number, account, totals, own in drafts(closing, lines):
        stated = totals.subtotal_yen if number.startswith("INV") else totals.gross_yen
        assert sum(row.amount_yen for row in rows(own)) == stated
        assert all(
            abs(row.amount_yen * 10**6 - row.quantity * row.price_micro_yen) < 10**6
            for row in rows(own)
        )
        shared = {
            "period": closing.period,
            "issuer": closing.issuer,
            "issued_on": closing.issued_on,
        }
        issued.append(
            Statement(number=number, account=account, addressee="", totals=totals, **shared)
        )
    proof = balance(closing, lines, issued)
    assert proof.holds
    assert abs(proof.rounding_yen) <= 3
