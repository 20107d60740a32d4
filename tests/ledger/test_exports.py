import csv
import io

import httpx
import pytest
from msgspec import structs

from sekisho.core.errors import NotFound
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Exports
from sekisho.ledger.posting import Ledger
from sekisho.ledger.selection import Selection
from tests.support.entries import crawl

MAY = Selection(when="2026-05", source=Source.CRAWL, payee="site_a")


def downloaded(exports, export_id):
    export = exports.get("site_a", export_id)
    assert export.ready
    text = httpx.get(exports.link(export)).content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_an_export_too_long_for_one_invocation_goes_on_in_the_next(world):
    runtime = world.runtime("export", as_operator=True)
    long_path = {"url_path": "/記事/" + "x" * 5400}
    Ledger(runtime).post(
        [structs.replace(crawl(n, payer=f"key_{n % 2}"), detail=long_path) for n in range(1100)]
    )
    Ledger(runtime).post([crawl("other", payee="site_b")])
    s3 = runtime.aws("s3")

    class SlowUploads:
        def __getattr__(self, name):
            return getattr(s3, name)

        def upload_part(self, **request):
            world.clock.sleep(800)
            return s3.upload_part(**request)

    world.clients["s3"] = SlowUploads()
    exports = Exports(runtime)
    export = exports.start("site_a", MAY)
    assert exports.start("site_a", MAY).id == export.id

    world.deliver("export")
    assert exports.get("site_a", export.id).rows == 1000
    world.clock.sleep(900)
    world.deliver("export")

    rows = downloaded(exports, export.id)
    assert sorted(row["crawl_id"] for row in rows) == sorted(f"crw_{n}" for n in range(1100))
    assert {(row["url_path"][:4], row["charge_jpy"]) for row in rows} == {("/記事/", "1.2")}


def test_an_export_is_its_owners_alone_and_may_be_empty(world):
    exports = Exports(world.runtime("export", as_operator=True))
    export = exports.start("site_a", MAY)
    world.deliver("export")
    assert downloaded(exports, export.id) == []
    with pytest.raises(NotFound):
        exports.get("site_b", export.id)
