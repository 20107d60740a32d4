from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from botocore.exceptions import ClientError
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.core.errors import Invalid, Unavailable
from sekisho.core.items import Key, key_of
from sekisho.core.writes import Delete, Update
from sekisho.ledger.audit import audit
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Entry
from sekisho.ledger.posting import Ledger, Outcome, same_terms
from tests.support.entries import crawl


@pytest.fixture
def runtime(world):
    return world.runtime("close", as_operator=True)


def charged(runtime, month="2026-05", **party):
    return sum(line.amount_micro_yen for line in Books(runtime).in_month(month, **party))


def test_a_posting_is_created_then_a_duplicate_and_with_other_content_a_conflict(world, runtime):
    ledger = Ledger(runtime)
    assert ledger.post([crawl(1), crawl(1), crawl(1, price=5)]) == [
        "created",
        "duplicate",
        "conflict",
    ]
    assert ledger.post([crawl(2), crawl(1), crawl(2, price=5)]) == [
        "created",
        "duplicate",
        "conflict",
    ]
    assert ledger.post([crawl(1, price=5)]) == ["conflict"]
    assert charged(runtime) == 2_400_000
    assert world.telemetry.total("LedgerConflicts") == 3


def test_concurrent_posters_of_the_same_entries_create_each_once(runtime):
    entries = [crawl(n, payee=f"site_{n % 3}") for n in range(300)]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(Ledger(runtime).post, [entries, entries[::-1], entries[100:] + entries])
    assert sum(outcomes.count(Outcome.CREATED) for outcomes in results) == 300
    assert charged(runtime, payer="key_a") == 360_000_000
    assert charged(runtime, payee="site_1") == 120_000_000
    assert audit(runtime).differences == []


class Contended:
    """DynamoDB that cancels the first transactions, as it does when they overlap."""

    def __init__(self, client, times):
        self._client, self._times = client, times

    def __getattr__(self, name):
        return getattr(self._client, name)

    def transact_write_items(self, TransactItems):
        if (times := self._times) <= 0:
            return self._client.transact_write_items(TransactItems=TransactItems)
        self._times = times - 1
        reasons = [{"Code": "None"}] * (len(TransactItems) - 1) + [{"Code": "TransactionConflict"}]
        error = {"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": reasons}
        raise ClientError(error, "TransactWriteItems")


def test_posting_outlasts_transaction_conflicts(world, runtime):
    world.clients["dynamodb"] = Contended(runtime.aws("dynamodb"), times=6)
    assert Ledger(runtime).post([crawl(1)]) == ["created"]
    assert charged(runtime) == 1_200_000


def test_endless_conflict_is_an_error_and_posts_nothing(world, runtime):
    world.clients["dynamodb"] = Contended(runtime.aws("dynamodb"), times=1000)
    with pytest.raises(Unavailable, match="contended"):
        Ledger(runtime).post([crawl(1)])
    assert charged(runtime) == 0


def test_days_and_months_turn_at_midnight_in_tokyo(runtime):
    Ledger(runtime).post([crawl(1, "2026-04-30T14:59:59.999Z"), crawl(2, "2026-04-30T15:00:00Z")])
    assert [line.days for line in Books(runtime).in_month("2026-04")] == [{date(2026, 4, 30): 1}]
    assert [line.days for line in Books(runtime).in_month("2026-05")] == [{date(2026, 5, 1): 1}]


def test_one_payer_does_not_read_another_whose_name_begins_the_same(runtime):
    Ledger(runtime).post([crawl(n, payer=f"key_a{'x' * n}") for n in range(40)])
    assert charged(runtime, payer="key_a") == 1_200_000


@settings(max_examples=8)
@given(st.lists(st.lists(st.integers(0, 150), max_size=130), min_size=1, max_size=3))
def test_any_batches_total_their_distinct_entries(world, runtime, batches):
    world.deployment.wipe()
    for batch in batches:
        Ledger(runtime).post([crawl(n, price=n % 70 * 1001, payer=f"key_{n % 2}") for n in batch])
    assert charged(runtime) == sum(n % 70 * 1001 for n in {n for batch in batches for n in batch})
    result = audit(runtime)
    assert (result.differences, result.legs_micro_yen.total()) == ([], 0)


def test_a_sale_attempted_twice_stands_as_it_was_first_posted(runtime):
    first, again = crawl(1), crawl(1, at="2026-05-15T11:00:05+09:00")
    Ledger(runtime).post([first])
    assert Ledger(runtime).book([again], same=same_terms) == [("duplicate", first)]


def test_a_count_that_the_store_would_refuse_cannot_be_in_an_entry():
    with pytest.raises(Invalid):
        Entry(id="crw_1", at=crawl(1).at, terms=crawl(1).terms, measures={"bytes": 10**40})


@pytest.mark.parametrize(
    "wrong",
    [
        {"price": 1.2},
        {"payer": "a#b"},
        {"free": True},
        {"payee": ""},
        {"item": "x" * 500_000},
        {"at": "9999-12-31T23:00:00Z"},
        {"at": "1970-01-01T00:00:00Z"},
    ],
)
def test_a_malformed_entry_cannot_be_made(wrong):
    with pytest.raises(Invalid):
        crawl(1, **wrong)


@pytest.mark.parametrize(
    ("table", "tamper", "named"),
    [
        ("ENTRIES_TABLE", lambda key: Delete(key), "the entries give 0"),
        ("ENTRIES_TABLE", lambda key: Update(key, set={"detail": {}}), "was changed"),
        ("ENTRIES_TABLE", lambda key: Update(key, set={"legs": {"payer": 1}}), "legs"),
        ("ENTRIES_TABLE", lambda key: Update(key, remove=["terms"]), "cannot be read"),
        ("BOOKS_TABLE", lambda key: Update(key, add={"day_15": 1}), "the rollup 2"),
        ("BOOKS_TABLE", lambda key: Delete(key), "the rollup 0"),
        ("ENTRIES_TABLE", lambda key: Update(key, remove=["line_pk"]), "is not listed"),
        ("BOOKS_TABLE", lambda key: Update(key, set={"payee_pk": "site_b#2026-05"}), "not where"),
        ("BOOKS_TABLE", lambda key: Update(key, add={"day_32": 1}), "cannot be read"),
        ("BOOKS_TABLE", lambda _: Delete(Key("periods", "2026-05#2026-05")), "does not know"),
    ],
)
def test_the_audit_names_what_was_tampered_with(runtime, table, tamper, named):
    Ledger(runtime).post([crawl(1)])
    stored = runtime.table(table)
    key = next(key_of(item) for item in stored.scan() if "terms" in item)
    stored.write(tamper(key))
    assert named in "\n".join(audit(runtime).differences)
