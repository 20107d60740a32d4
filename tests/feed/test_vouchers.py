"""A stored answer or voucher that was changed is found, and never sent."""

import pytest

from sekisho.core.items import key_of
from sekisho.core.writes import Delete, Update
from sekisho.ledger.audit import audit
from tests.support.feed import offer


def tamper(feed, table, holds, change):
    table = feed.operator.table(table)
    (item,) = [item for item in table.scan() if holds in repr(item)]
    table.write(change(item))


@pytest.mark.parametrize(
    ("table", "holds", "change", "finding"),
    [
        (
            "FEED_TEXTS_TABLE",
            "answerContent",
            lambda item: Update(key_of(item), set={"text": item["text"].replace("e", "E", 9)}),
            "not the one on its voucher",
        ),
        ("FEED_TEXTS_TABLE", "answerContent", lambda item: Delete(key_of(item)), "lost its answer"),
        (
            "FEED_TABLE",
            "voucher",
            lambda item: Update(
                key_of(item), set={"voucher": item["voucher"] | {"input_tokens": 0}}
            ),
            "not the one in the ledger",
        ),
        (
            "FEED_TABLE",
            "voucher",
            lambda item: Update(key_of(item), set={"voucher_hash": "0"}),
            "changed after it was locked",
        ),
        ("FEED_TABLE", "voucher", lambda item: Delete(key_of(item)), "bills no known task"),
        ("ENTRIES_TABLE", "voucher", lambda item: Delete(key_of(item)), "is not in the ledger"),
        (
            "ENTRIES_TABLE",
            "voucher",
            lambda i: Update(key_of(i), set={"terms": 1}),
            "cannot be read",
        ),
    ],
)
def test_the_audit_finds_what_was_changed(feed, table, holds, change, finding):
    feed.run(offer("t1"))
    assert feed.differences() == []
    tamper(feed, table, holds, change)
    assert finding in " ".join(feed.differences())


def test_the_audit_finds_a_damaged_long_answer(feed):
    feed.provider.answers["t1"] = "long " * 1000
    feed.run(offer("t1"))
    tamper(feed, "FEED_TEXTS_TABLE", "zlib", lambda item: Update(key_of(item), set={"zlib": b"x"}))
    assert "lost its answer" in " ".join(feed.differences())


def test_an_answer_changed_before_delivery_is_not_sent(feed):
    feed.pull(offer("t1"))
    feed.world.deliver("executor")
    tamper(
        feed, "FEED_TEXTS_TABLE", "answerContent", lambda i: Update(key_of(i), set={"text": "{}"})
    )
    feed.flow()
    assert (feed.gateway.submits, feed.billed()) == (0, [])


def test_an_answer_billed_during_the_audit_is_no_difference(feed, monkeypatch):
    def audit_then_bill(runtime):
        result = audit(runtime)
        feed.run(offer("t1"))
        return result

    monkeypatch.setattr("sekisho.feed.audit.audit", audit_then_bill)
    assert (feed.differences(), feed.billed()) == ([], ["t1"])
