"""Cutting a source's rows into pages that a client will take whole."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sekisho.core import jsontext
from sekisho.insights.sources.exchange import Exchange, Failure, Json, Kind, SourceError, objects
from sekisho.insights.tools.calls import Call, Page

# Claude Code takes 25,000 tokens, and JSON full of digits runs at about two bytes a token.
PAGE_BYTES = 48_000

_HEADING_BYTES = 1500  # with the place in the cursor, of which Meta's `after` is the longest part


def room_beside(arguments: Json) -> int:
    """What a page has left after its heading and its cursor, which holds these in base 64."""
    return PAGE_BYTES - _HEADING_BYTES - size(arguments) * 4 // 3


def size(value: object) -> int:
    return len(jsontext.dumps(value)) + 1


def how_many_fit(rows: Iterable[object], room: int) -> int:
    """At least one, since a row is never cut."""
    count = 0
    for row in rows:
        if (room := room - size(row)) < 0 and count:
            break
        count += 1
    return count


def with_rows_that_fit(
    exchange: Exchange, member: str, room: int, skip: int = 0, beside: Sequence[Exchange] = ()
) -> tuple[Exchange, int]:
    """The exchange with as many rows from `skip` on as fit, and where in its rows that stopped."""
    rows = objects(exchange.body, member)
    bare = replace(exchange, outcome=exchange.body | {member: []})
    room -= size([each.shown() for each in (bare, *beside)])
    stop = skip + how_many_fit(rows[skip:], room)
    if not rows:
        return exchange, stop
    return replace(exchange, outcome=exchange.body | {member: rows[skip:stop]}), stop


def meta_page(
    call: Call, exchange: Exchange, beside: Sequence[Exchange] = ()
) -> tuple[Exchange, Json | None]:
    """A page of one of Meta's lists. What does not fit is fetched again for the next page."""
    if exchange.failure:
        return exchange, None
    ids = [row.get("id") for row in objects(exchange.body, "data")]
    place = call.place
    skip = place.get("skip", 0)
    if place.get("last_id") and place["last_id"] in ids:  # a post may have come or gone since
        skip = ids.index(place["last_id"]) + 1
    page, stop = with_rows_that_fit(exchange, "data", call.room, skip, beside)
    if stop < len(ids):
        return page, {"after": place.get("after"), "skip": stop, "last_id": ids[stop - 1]}
    if exchange.after == "":
        lost = "Meta has more rows but gave no cursor for them"
        raise SourceError(Failure.of(Kind.TOO_MUCH_DATA, lost))
    return page, {"after": exchange.after, "skip": stop - len(ids)} if exchange.after else None


def with_results_that_fit(call: Call, page: Page) -> Page:
    """For results too many for one page, such as an error for each of thirty metrics.

    The next page asks the same again, and shows the others. The tool's own next place waits in the
    cursor until all have been shown.
    """
    results = page.content.get("results", [])
    if len(results) < 2:
        return page
    progress = call.place.get("results", {})
    if progress.get("of") != len(results):  # if the source's answer has changed, skip nothing
        progress = {"shown": 0, "of": len(results), "then": page.next_place}
    start = progress["shown"]
    stop = start + how_many_fit(results[start:], call.room - size(page.content | {"results": []}))
    rest = call.place | {"results": progress | {"shown": stop}}
    content = page.content | {"results": results[start:stop]}
    return replace(
        page, content=content, next_place=rest if stop < len(results) else progress["then"]
    )
