"""Where stories, their readings and the runs' records are kept.

An account's stories share a partition. Read newest first, each story comes just before its own
readings, so any stretch of the archive is one query.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import IO, Literal, NamedTuple

import msgspec

from sekisho.core import jsontext
from sekisho.core.clock import stamp
from sekisho.core.ids import digest
from sekisho.core.items import Item, Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.insights.sources.exchange import Exchange, Json

# Best first. Meta withholds a video that has licensed music, and then its still is all there is.
FILE_ROLES = ("media", "thumbnail")
FIRST, LAST = "0", "~"  # sort before and after every stamp, id and number

_ACCOUNTS = Key("accounts")
_LINK_LIFE_S = 3600
# A little more than a page of the tool holds of each, so that one query usually fills it.
_RUNS_PER_QUERY = 100
_ITEMS_PER_QUERY = 60
_ITEMS_PER_QUERY_FOR_LATEST = 400  # all but one of a story's 24 readings are passed over


class Record(NamedTuple):
    """A story, a reading or a run, and the sort key from which to go on."""

    place: str
    kind: Literal["story", "reading", "run"]
    shown: Json


class Archive:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("STORIES_TABLE")
        self._bucket = runtime.bucket("STORIES_BUCKET")
        self._clock = runtime.clock

    def known_accounts(self) -> set[str]:
        return set((self._table.get(_ACCOUNTS) or {}).get("ids", []))

    def remember_accounts(self, accounts: set[str]) -> None:
        self._table.write(Put(_ACCOUNTS, {"ids": sorted(accounts)}))

    def begin_run(self, account: str, run: str) -> None:
        """`run` begins with the stamp of its start."""
        self._table.write(Update(_run_key(account, run), default={"status": "unfinished"}))

    def end_run(self, account: str, run: str, stories: int, errors: Sequence[Json]) -> None:
        outcome = {
            "status": "failed" if errors else "succeeded",
            "finished_at": self._now(),
            "stories_seen": stories,
            "errors": jsontext.dumps(errors),
        }
        self._table.write(Update(_run_key(account, run), set=outcome))

    def save_story(self, account: str, story: Json) -> list[str]:
        """The roles of the files that are stored for it already."""
        now = self._now()
        seen = {"fields": jsontext.dumps(story), "last_seen_at": now}
        update = Update(_story_key(account, story), set=seen, default={"first_seen_at": now})
        return list(_picked(self._table.write(update).item or {}, *FILE_ROLES))

    def save_file(
        self, account: str, story: Json, role: str, file: IO[bytes], content_type: str
    ) -> None:
        """The object's key is fixed, so a rerun only rewrites it."""
        name, size = f"{account}/{story['id']}/{role}", file.tell()
        file.seek(0)
        self._bucket.put(name, file, ContentType=content_type)
        stored = {"key": name, "content_type": content_type, "bytes": size}
        self._table.write(Update(_story_key(account, story), set={role: stored}))

    def save_reading(self, account: str, story: Json, exchanges: Sequence[Exchange]) -> bool:
        """Whether it is new. The same values again only move the last reading's `last_read_at`."""
        key, now = _story_key(account, story), self._now()
        stem = key.sk.removesuffix(LAST)
        # A reading's sort key ends in its number, which is padded with zeros.
        newest = self._table.query(key.pk, prefix=f"{stem}0", descending=True, page_size=1)
        last: Item = next(newest, {"number": 0, "digest": ""})
        values = [each.failure.kind if each.failure else each.body for each in exchanges]
        reading = {"number": last["number"] + 1, "digest": digest(jsontext.canonical(values))}
        if reading["digest"] == last["digest"]:
            self._table.write(Update(Key(key.pk, last["sk"]), set={"last_read_at": now}))
            return False
        results = jsontext.dumps([each.shown() for each in exchanges])
        reading |= {"read_at": now, "last_read_at": now, "results": results}
        # Of two runs that overlap, the second is refused: it read within moments of the first.
        place = Key(key.pk, f"{stem}{reading['number']:06d}")
        return self._table.write(Put(place, reading, when=ABSENT)).done

    def stories(self, account: str, low: str, high: str, *, latest_only: bool) -> Iterator[Record]:
        """Stories between two places, newest first, each with its readings or only the latest."""
        per_query = _ITEMS_PER_QUERY_FOR_LATEST if latest_only else _ITEMS_PER_QUERY
        has_reading = False
        for item in self._newest_first(f"stories#{account}", low, high, per_query):
            story = {"story_id": item["sk"].split("#")[1]}
            if item["sk"].endswith(LAST):
                has_reading = False
                shown = _picked(item, "first_seen_at", "last_seen_at", "fields")
                yield Record(item["sk"], "story", story | shown | {"files": self._files(item)})
            elif not (latest_only and has_reading):
                has_reading = True
                shown = _picked(item, "read_at", "last_read_at", "results")
                yield Record(item["sk"], "reading", story | shown)

    def runs(self, account: str, low: str, high: str) -> Iterator[Record]:
        for item in self._newest_first(f"runs#{account}", low, high, _RUNS_PER_QUERY):
            shown = _picked(item, "status", "finished_at", "stories_seen", "errors")
            yield Record(item["sk"], "run", {"started_at": item["sk"].split("#")[0], **shown})

    def _files(self, story: Item) -> Json:
        return {
            role: file | {"url": self._bucket.link(file["key"], _LINK_LIFE_S)}
            for role, file in _picked(story, *FILE_ROLES).items()
        }

    def _newest_first(self, pk: str, low: str, high: str, per_query: int) -> Iterator[Item]:
        return self._table.query(pk, between=(low, high), descending=True, page_size=per_query)

    def _now(self) -> str:
        return stamp(self._clock.now())


def _picked(item: Item, *names: str) -> Json:
    """Meta's values are stored as JSON bytes, which go into a reply without being parsed."""
    picked = {name: item[name] for name in names if name in item}
    return {
        name: msgspec.Raw(value) if isinstance(value, bytes) else value
        for name, value in picked.items()
    }


def _story_key(account: str, story: Json) -> Key:
    posted_at = FIRST
    with suppress(KeyError, TypeError, ValueError):
        posted_at = stamp(datetime.fromisoformat(story["timestamp"]))
    return Key(f"stories#{account}", f"{posted_at}#{story['id']}#{LAST}")


def _run_key(account: str, run: str) -> Key:
    return Key(f"runs#{account}", run)
