"""Cutting a source's rows into pages that a client will take whole."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sekisho.core import jsontext
from sekisho.insights.sources.exchange import Exchange, Failure, Json, Kind, SourceError, objects

# Claude Code takes 25,000 tokens, and JSON full of digits runs at about two bytes a token.
PAGE_BYTES = 45_000


def size(value: object) -> int:
    return len(jsontext.dumps(value)) + 1


def how_many_fit(rows: Iterable[object], room: int = PAGE_BYTES) -> int:
    """At least one, since a row is never cut."""
    count = 0
    for row in rows:
        if (room := room - size(row)) < 0 and count:
            break
        count += 1
    return count


def fitted(
    exchange: Exchange, member: str, skip: int = 0, beside: Sequence[Exchange] = ()
) -> tuple[Exchange, int]:
    """The exchange with as many rows from `skip` on as fit, and where in its rows that stopped."""
    rows = objects(exchange.body, member)
    bare = replace(exchange, outcome=exchange.body | {member: []})
    room = PAGE_BYTES - size([each.shown() for each in (bare, *beside)])
    stop = skip + how_many_fit(rows[skip:], room)
    if not rows:
        return exchange, stop
    return replace(exchange, outcome=exchange.body | {member: rows[skip:stop]}), stop


def meta_page(
    exchange: Exchange, place: Json, beside: Sequence[Exchange] = ()
) -> tuple[Exchange, Json | None]:
    """A page of one of Meta's lists. What does not fit is fetched again for the next page."""
    if exchange.failure:
        return exchange, None
    ids = [row.get("id") for row in objects(exchange.body, "data")]
    skip = place.get("skip", 0)
    if place.get("last_id") and place["last_id"] in ids:  # a post may have come or gone since
        skip = ids.index(place["last_id"]) + 1
    page, stop = fitted(exchange, "data", skip, beside)
    if stop < len(ids):
        return page, {"after": place.get("after"), "skip": stop, "last_id": ids[stop - 1]}
    if exchange.after == "":
        lost = "Meta has more rows but gave no cursor for them"
        raise SourceError(Failure.of(Kind.TOO_MUCH_DATA, lost))
    return page, {"after": exchange.after, "skip": stop - len(ids)} if exchange.after else None
