"""Prompts and answers, as JSON that is kept for the retention period and no longer."""

from collections.abc import Iterable
from functools import cached_property

from sekisho.core.bucket import Bucket
from sekisho.core.ids import digest
from sekisho.core.items import Item, Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Put
from sekisho.feed.task import Task

MAX_INLINE_BYTES = 16_384  # DynamoDB charges by the kilobyte written, and S3 by the object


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
        if len(text) > MAX_INLINE_BYTES:
            content = {"object": f"{key.pk}/{digest(text)}.json"}
            self._bucket.put(content["object"], text, ContentType="application/json")
        else:
            content = {"text": text.decode()}
        self._table.write(Put(key, {**content, "until": until}))

    def get(self, key: Key) -> bytes | None:
        item = self._table.get(key)
        return self._text(item) if item else None

    def get_many(self, keys: Iterable[Key]) -> dict[Key, bytes]:
        texts = ((item, self._text(item)) for item in self._table.get_many(keys))
        return {Key(item["pk"], item["sk"]): text for item, text in texts if text is not None}

    def _text(self, item: Item) -> bytes | None:
        if item["until"] <= self._runtime.clock.time():  # DynamoDB deletes days later
            return None
        return self._bucket.get(item["object"]) if "object" in item else str(item["text"]).encode()

    @cached_property
    def _bucket(self) -> Bucket:
        return self._runtime.bucket("FEED_TEXTS_BUCKET")
