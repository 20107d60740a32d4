"""How sites and keys are stored: an item under the id, and a copy under each name it answers to.

The copies are written in the same transaction, so the proxy finds a site or a key with one
consistent read, and no two records can hold one name.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from typing import ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from sekisho.core.clock import stamp
from sekisho.core.errors import Conflict, NotFound, Unavailable
from sekisho.core.items import Item, Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Delete, Put, Write

_ATTEMPTS = 10
_FIRST, _LAST = "!", "~"  # these sort before and after every place on a list
_FREE_OR_OWN = f"{ABSENT} OR #id = :id"


class Record(Struct, frozen=True, kw_only=True):
    """`check_at` is when a scheduled job should next look at it."""

    id: str
    created_at: datetime
    check_at: datetime | None = None
    revision: int = 0


class Filing(NamedTuple):
    """Where a record is found: at `place` on the list for its `status`, and under each name."""

    status: str
    place: str
    names: list[str]


Stored = TypeVar("Stored", bound=Record)
Element = TypeVar("Element")


@dataclass(frozen=True)
class Page(Generic[Element]):
    """Pass `cursor` back for the next page. It is None on the last."""

    items: list[Element]
    cursor: str | None


class Records(ABC, Generic[Stored]):
    kind: ClassVar[str]
    model: type[Stored]

    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("CRAWL_TABLE")

    @staticmethod
    @abstractmethod
    def filing(record: Stored, /) -> Filing: ...

    def find(self, record_id: str) -> Stored | None:
        return self._named(f"{self.kind}#{record_id}")

    def get(self, record_id: str) -> Stored:
        if not (record := self.find(record_id)):
            raise NotFound(f"there is no {self.kind} {record_id[:40]!r}")
        return record

    def add(self, record: Stored) -> Stored:
        if not self._save(None, record):
            raise Conflict(f"the {self.kind} {record.id} exists already")
        return record

    def change(self, record_id: str, edit: Callable[[Stored], Stored]) -> Stored:
        """Store `edit` of the record. If another change comes between, `edit` runs again."""
        for _ in range(_ATTEMPTS):
            old = self.get(record_id)
            if (new := edit(old)) == old:
                return old
            if self._save(old, new := replace(new, revision=old.revision + 1)):
                return new
        raise Unavailable(f"the {self.kind} {record_id} kept changing; try again")

    def listed(self, status: str, *, cursor: str = "", limit: int = 100) -> Page[Stored]:
        """From an index, so a change can take a second to show."""
        items = self._table.query(
            f"{self.kind}#{status}",
            index="list",
            between=(min(cursor or _FIRST, _LAST), _LAST),
            page_size=limit + 1,
        )
        found = list(islice(items, limit + 1))
        return Page(
            [from_item(item, self.model) for item in found[:limit]],
            found[limit]["list_sk"] if len(found) > limit else None,
        )

    def due(self, now: datetime, statuses: Iterable[str]) -> Iterator[Stored]:
        """Those whose `check_at` has come, status by status, and the longest waiting first."""
        for item in chain.from_iterable(
            self._table.query(f"{self.kind}#{status}", index="due", between=(_FIRST, stamp(now)))
            for status in statuses
        ):
            record = from_item(self._table.get(Key(item["pk"])) or {}, self.model)
            if record.check_at and record.check_at <= now:  # the index may be behind
                yield record

    def _named(self, name: str) -> Stored | None:
        # Names come from requests, and DynamoDB answers a key over 2,048 bytes with an error.
        item = self._table.get(Key(name)) if name.isascii() and len(name) <= 2048 else None
        return from_item(item, self.model) if item else None

    def _save(self, old: Stored | None, new: Stored) -> bool:
        fields, names = to_item(new), self.filing(new).names
        old_names = self.filing(old).names if old else []
        values = {"id": new.id, "revision": old.revision if old else 0}
        writes: list[Write] = [
            Put(
                Key(f"{self.kind}#{new.id}"),
                fields | self._index_keys(new),
                when="#revision = :revision" if old else ABSENT,
                values=values,
            ),
            *(Put(Key(name), fields, when=_FREE_OR_OWN, values=values) for name in names),
            *(Delete(Key(name)) for name in old_names if name not in names),
        ]
        refusals = self._table.transact(writes)
        if refusals and 0 not in refusals:
            taken = names[min(refusals) - 1].partition("#")[2]
            raise Conflict(f"{taken} already belongs to another {self.kind}")
        return not refusals

    def _index_keys(self, record: Stored) -> Item:
        filing = self.filing(record)
        keys = {"list_pk": f"{self.kind}#{filing.status}", "list_sk": filing.place}
        if record.check_at:
            keys |= {"due_pk": keys["list_pk"], "due_sk": stamp(record.check_at)}
        return keys
