"""What the sample Instagram and Ads services have in common: Meta's errors and its paging."""

import base64
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

Query: TypeAlias = Mapping[str, str]
Body: TypeAlias = dict[str, Any]


class GraphError(Exception):
    def __init__(self, code: int, message: str, subcode: int | None = None) -> None:
        self.status = 500 if code in (1, 2) else 400
        self.error = {"message": f"(#{code}) {message}", "type": "OAuthException", "code": code}
        self.error |= {"error_subcode": subcode} if subcode else {}


def listed(query: Query, name: str) -> list[str]:
    return [part for part in query.get(name, "").split(",") if part]


def figure(*of: object) -> int:
    """A made-up value that is the same whenever the same thing is asked."""
    return 10 + zlib.crc32(repr(of).encode()) % 5000


def selected(node: Body, query: Query, known: Collection[str]) -> Body:
    """The fields that were asked for. One that the node has no value for is left out."""
    names = listed(query, "fields")
    if unknown := [name for name in names if name not in known]:
        raise GraphError(100, f"Tried accessing nonexisting field ({unknown[0]})")
    return {name: node[name] for name in ["id", *names] if name in node}


def page(rows: Sequence[Body], query: Query) -> Body:
    """Like Meta's, the last page still has an `after`, and the link to the next has the token."""
    try:
        start = int(base64.urlsafe_b64decode(query["after"])) if "after" in query else 0
    except ValueError:
        raise GraphError(100, "The after cursor is not valid") from None
    stop = start + int(query.get("limit", 25))
    before, after = (base64.urlsafe_b64encode(b"%d" % at).decode() for at in (start, stop))
    paging: Body = {"cursors": {"before": before, "after": after}}
    if stop < len(rows):
        paging["next"] = link(query, after=after)
    return {"data": list(rows[start:stop]), "paging": paging}


def link(query: Query, **more: object) -> str:
    rest = "".join(f"&{name}={value}" for name, value in more.items())
    return f"https://graph.sample.example/v27.0/?access_token={query['access_token']}{rest}"
