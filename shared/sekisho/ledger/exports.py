"""A CSV of any number of crawls, written to S3 in parts that outlast one invocation."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from sekisho.core import jsontext, spreadsheet
from sekisho.core.aws import AwsError, call
from sekisho.core.batches import batched
from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.errors import NotFound
from sekisho.core.ids import digest
from sekisho.core.items import Key, from_item, to_item
from sekisho.core.queue import received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.ledger.books import Books
from sekisho.ledger.crawls import Crawl, crawls
from sekisho.ledger.selection import Selection

KEPT_S = 86_400
LINK_S = 300
PART_BYTES = 5 * 2**20  # S3's minimum for every part but the last
_REUSED_FOR_S = 300
_ONE_PART_S = 120


class Export(Struct, kw_only=True):
    id: str
    owner: str
    selection: Selection
    expires_at: int
    leased_until: int = 0
    upload_id: str = ""
    etags: list[str] = []
    after: str = ""
    rows: int = 0
    written: bool = False
    ready: bool = False

    @property
    def object_key(self) -> str:
        return f"{self.id}/crawls.csv"


class Exports:
    """Starts an export and reports on it. `Exporter` does the work."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._table = runtime.table("EXPORTS_TABLE")

    def start(self, owner: str, selection: Selection) -> Export:
        """Asking again within a few minutes gives the same export."""
        now = int(self._runtime.clock.time())
        asked = digest(jsontext.dumps([owner, selection, now // _REUSED_FOR_S]))
        export = Export(
            id=f"exp_{asked[:24]}", owner=owner, selection=selection, expires_at=now + KEPT_S
        )
        if earlier := self._table.write(Put(Key(export.id), to_item(export), when=ABSENT)).item:
            export = from_item(earlier, Export)
        if not export.upload_id:
            self._runtime.queue("EXPORTS_QUEUE").send([{"export_id": export.id}])
        return export

    def get(self, owner: str, export_id: str) -> Export:
        item = self._table.get(Key(export_id[:64]))
        if not item or item["owner"] != owner or item["expires_at"] < self._runtime.clock.time():
            raise NotFound("there is no such export; one is kept for a day")
        return from_item(item, Export)

    def link(self, export: Export) -> str:
        return self._runtime.bucket("EXPORTS_BUCKET").link(export.object_key, LINK_S)


class Exporter:
    """Writes an export. It saves its place after each part, and goes on at the next delivery."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._table = runtime.table("EXPORTS_TABLE")
        self._queue = runtime.queue("EXPORTS_QUEUE")

    def handle(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        unfinished = [
            message
            for message in received(event)
            if not self._work_on(jsontext.loads(message.body)["export_id"], deadline)
        ]
        for message in unfinished:
            self._queue.postpone(message, deadline.remaining_s)  # until our lease has run out
        return redeliver(unfinished)

    def _work_on(self, export_id: str, deadline: Deadline) -> bool:
        """True once nothing is left to do, which includes an export that has expired."""
        lease = Update(
            Key(export_id),
            set={"leased_until": int(deadline.at)},
            when="#leased_until <= :now",
            values={"now": int(self._runtime.clock.time())},
        )
        leased, item = self._table.write(lease)
        if not item or item["ready"]:
            return True
        return leased and self._write(from_item(item, Export), deadline)

    def _write(self, export: Export, deadline: Deadline) -> bool:
        if not export.upload_id:
            export.upload_id = self._s3(
                "create_multipart_upload",
                export,
                ContentType=spreadsheet.MEDIA_TYPE,
                ContentDisposition='attachment; filename="crawls.csv"',
            )["UploadId"]
        parts = self._parts(export)
        while not export.written:
            if deadline.remaining_s < _ONE_PART_S:
                return False
            number = len(export.etags) + 1
            if body := next(parts):
                sent = self._s3(
                    "upload_part", export, UploadId=export.upload_id, PartNumber=number, Body=body
                )
                export.etags.append(sent["ETag"])
            self._save(export)
        self._complete(export)
        return True

    def _parts(self, export: Export) -> Iterator[bytes]:
        """Each part's bytes, with `export` moved on past them."""
        part = bytearray(b"" if export.etags else spreadsheet.sheet(Crawl._fields, []))
        lines = export.selection.lines(Books(self._runtime))
        for batch in batched(crawls(self._runtime, lines, export.after), 1000):
            part += spreadsheet.more_rows(crawl for _, crawl in batch)
            export.after, export.rows = batch[-1][0], export.rows + len(batch)
            if len(part) >= PART_BYTES:
                yield bytes(part)
                part.clear()
        export.written = True
        yield bytes(part)

    def _complete(self, export: Export) -> None:
        parts = [
            {"PartNumber": number, "ETag": etag} for number, etag in enumerate(export.etags, 1)
        ]
        try:
            self._s3(
                "complete_multipart_upload",
                export,
                UploadId=export.upload_id,
                MultipartUpload={"Parts": parts},
            )
        except AwsError as error:
            if error.code != "NoSuchUpload":
                raise
            self._s3("head_object", export)  # an earlier attempt completed it, then died
        export.ready = True
        self._save(export)

    def _save(self, export: Export) -> None:
        self._table.write(Update(Key(export.id), set=to_item(export)))

    def _s3(self, operation: str, export: Export, **request: Any) -> Any:
        bucket = self._runtime.settings.text("EXPORTS_BUCKET")
        return call(
            self._runtime.aws("s3"), operation, Bucket=bucket, Key=export.object_key, **request
        )
