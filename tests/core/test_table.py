import pytest

from sekisho.core.items import Key
from sekisho.core.writes import ABSENT, Put


@pytest.fixture
def table(world):
    return world.runtime("close", as_operator=True).table("JOBS_TABLE")


def test_every_way_of_reading_gives_back_what_was_written(table):
    fields = {"blob": b"\xff\x00", "text": "関所", "nested": {"list": [-1, None, True, b"a"]}}
    table.write(Put(Key("a"), fields))
    refused = table.write(Put(Key("a"), {}, when=ABSENT)).item
    read = [
        table.get(Key("a")),
        *table.query("a"),
        *table.scan(),
        *table.get_many([Key("a")]),
        refused,
    ]
    assert read == [{"pk": "a", "sk": "-", "v": 1, **fields}] * 5


def test_reads_go_on_past_a_page(table):
    keys = [Key("a", f"{number:03d}") for number in range(130)]
    for key in keys:
        table.write(Put(key, {}))
    assert [item["sk"] for item in table.query("a", page_size=7)] == [key.sk for key in keys]
    assert len(list(table.get_many(keys + keys))) == 130


def test_a_query_can_fetch_only_some_attributes(table):
    table.write(Put(Key("a"), {"name": "x", "other": 1, "detail": {"path": "/", "size": 2}}))
    assert list(table.query("a", only=["name", "detail.path"])) == [
        {"name": "x", "detail": {"path": "/"}}
    ]
