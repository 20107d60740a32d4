"""Ledger entries for tests."""

from datetime import datetime

from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.storage import read_entry


def all_posted(runtime):
    return [read_entry(item) for item in runtime.table("ENTRIES_TABLE").scan()]


def crawl(number, at="2026-05-15T11:00:00+09:00", price=1_200_000, **terms):
    usual = {"payer": "key_a", "payee": "site_a", "item": "openai_gpt", "variant": "learning"}
    return Entry(
        id=f"crw_{number}",
        at=datetime.fromisoformat(at),
        terms=Terms(
            source=Source.CRAWL,
            price_micro_yen=price,
            share_micro_yen=price * 7 // 10,
            **usual | terms,
        ),
        measures={"bytes": 1000},
        detail={"url_path": f"/articles/{number}"},
    )
