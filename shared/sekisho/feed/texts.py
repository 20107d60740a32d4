"""Prompts and answers, as JSON that is kept for the retention period and no longer."""

import zlib
from collections.abc import Callable, Iterable
from functools import cached_property

from sekisho.core.bucket import Bucket
from sekisho.core.ids import digest
from sekisho.core.items import Item, Key, key_of
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Put
from sekisho.feed.task import Task

# DynamoDB charges by the kilobyte written, and S3 by the object.
_MAX_PLAIN_BYTES = 900
_MAX_INLINE_BYTES = 16_384


def offer_key(task: Task) -> Key:
    """The task as the partner sent it."""
    return Key(task.ref.code, f"offer#{task.offer_hash}")


def answer_key(task: Task, attempt: int) -> Key:
    """Each attempt has a place of its own, so a late one cannot overwrite the one that counts."""
    return Key(task.ref.code, f"answer#{attempt}")


class Texts:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("FEED_TEXTS_TABLE")
        self._runtime = runtime

    def put(self, key: Key, text: bytes, *, until: int) -> None:
        content: Item
        if len(text) <= _MAX_PLAIN_BYTES:
            content = {"text": text.decode()}
        elif len(packed := zlib.compress(text)) <= _MAX_INLINE_BYTES:
            content = {"zlib": packed}
        else:
            content = {"object": f"{key.pk}/{digest(text)}.json"}
            self._bucket.put(content["object"], text, ContentType="application/json")
        self._table.write(Put(key, {**content, "until": until}))

    def get(self, key: Key) -> bytes | None:
        return self._text(self._table.get(key))

    def reader(self, keys: Iterable[Key]) -> Callable[[Key], bytes | None]:
        """`get` for these keys, in one call to the table. A large text is fetched on demand."""
        items = {key_of(item): item for item in self._table.get_many(keys)}
        return lambda key: self._text(items.get(key))

    def _text(self, item: Item | None) -> bytes | None:
        if not item or item["until"] <= self._runtime.clock.time():  # DynamoDB deletes days later
            return None
        if "object" in item:
            return self._bucket.get(item["object"])
        try:
            return zlib.decompress(item["zlib"]) if "zlib" in item else str(item["text"]).encode()
        except zlib.error:
            return None

    @cached_property
    def _bucket(self) -> Bucket:
        return self._runtime.bucket("FEED_TEXTS_BUCKET")
