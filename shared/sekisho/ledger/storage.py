"""How entries and lines are laid out in DynamoDB. `docs/architecture.md` has the table."""

import zlib
from datetime import date
from functools import cache

from sekisho.core.calendar import last_day
from sekisho.core.clock import stamp
from sekisho.core.items import Item, Key, from_item, key_of, to_item
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.ledger.entries import Entry, Posted, Terms
from sekisho.ledger.lines import Line, line_id

# A month's lines are spread by payer over a fixed number of partitions. That spreads the writes,
# yet lets the close read every line consistently, which no index could promise.
SHARDS = 16

_LINES = "lines#"
_DAY = "day_"
_MEASURE = "sum_"


def entry_key(entry_id: str) -> Key:
    return Key(entry_id)


def put_entry(posted: Posted) -> Put:
    entry = posted.entry
    fields = to_item(entry) | {
        "legs": entry.terms.legs,
        "fingerprint": entry.fingerprint,
        "day": posted.day.isoformat(),
        "period": posted.period,
        **_listing(posted),
    }
    return Put(entry_key(entry.id), fields, when=ABSENT)


def read_entry(item: Item) -> Posted:
    return Posted(from_item(item, Entry), date.fromisoformat(item["day"]), item["period"])


def listed_in_its_line(item: Item, posted: Posted) -> bool:
    return _listing(posted).items() <= item.items()


def _listing(posted: Posted) -> Item:
    entry = posted.entry
    return {
        "line_pk": line_id(entry.terms, posted.month, posted.period),
        "line_sk": f"{stamp(entry.at)}#{entry.id}",
    }


def shard_of(payer: str) -> int:
    return zlib.crc32(payer.encode()) % SHARDS


def lines_partition(month: str, shard: int) -> str:
    return f"{_LINES}{month}#{shard}"


def payee_partition(payee: str, month: str) -> str:
    return f"{payee}#{month}"


def add_to_line(line: Line) -> Update:
    terms = line.terms
    key = Key(lines_partition(line.month, shard_of(terms.payer)), f"{terms.payer}#{line.id}")
    identity = {"terms": to_item(terms), "month": line.month, "period": line.period}
    if terms.payee:
        # This index holds keys only, so it is written when the line is created and never again.
        identity |= {"payee_pk": payee_partition(terms.payee, line.month), "payee_sk": line.id}
    counts = {f"{_DAY}{day.day}": count for day, count in line.days.items()}
    counts |= {f"{_MEASURE}{name}": count for name, count in line.measures.items()}
    return Update(key, set=identity, add=counts)


def is_line(item: Item) -> bool:
    return str(item["pk"]).startswith(_LINES)


def line_in_its_place(item: Item, line: Line) -> bool:
    update = add_to_line(line)
    return key_of(item) == update.key and update.set.items() <= item.items()


def read_line(item: Item) -> Line:
    line = Line(from_item(item["terms"], Terms), item["month"], item["period"])
    days = _days_by_attribute(line.month)
    for name, count in item.items():
        if name.startswith(_DAY):
            line.days[days[name]] = count
        elif name.startswith(_MEASURE):
            line.measures[name.removeprefix(_MEASURE)] = count
    return line


@cache
def _days_by_attribute(month: str) -> dict[str, date]:
    last = last_day(month)
    return {f"{_DAY}{number}": last.replace(day=number) for number in range(1, last.day + 1)}
