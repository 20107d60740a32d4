"""One call to a platform, and what its reply says. Every adapter is written in these terms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

from sekisho.core import jsontext
from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply, Request
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Reference, Usage
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.routes import Route

Shape = TypeVar("Shape")
Block = TypeVar("Block")
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=10**13)]

_MAX_CHARGE_USD = 1000


@dataclass(frozen=True)
class Reading:
    """A reply with a fault still has usage: the platform charges for it."""

    text: str
    references: Sequence[Reference]
    usage: Usage
    model: str
    fault: Fault | None
    resumption: "Call | None" = None  # the platform paused, and this call lets it go on


@dataclass(frozen=True)
class Call:
    request: Request
    read: Callable[[Reply], Reading]


def post(route: Route, path: str, fields: dict[str, Any], **headers: str) -> Request:
    """Fields that are None are left out. The key is added as the request is sent."""
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    named |= {"Accept": "application/json", "User-Agent": "Sekisho"}
    return Request.of_json("POST", route.url(path), _without_nulls(fields), named)


def parsed(reply: Reply, shape: type[Shape]) -> Shape:
    """Raises `Fault`. A null counts as absent, since platforms use the two interchangeably."""
    try:
        return msgspec.convert(_without_nulls(jsontext.mended(reply.json())), shape)
    except (Invalid, msgspec.ValidationError):
        raise faults.transient("sent a reply that is not in its format") from None


def answer_passages(
    blocks: Sequence[Block], is_text: Callable[[Block], bool], cites: Callable[[Block], object]
) -> list[list[Block]]:
    """The run of text after the last search, and earlier runs that cite. The rest is narration."""
    runs = [list(run) for _, run in groupby(blocks, is_text)]
    return [run for run in runs if is_text(run[0]) and (run is runs[-1] or any(map(cites, run)))]


def micro_usd(usd: object) -> int | None:
    """A charge that a platform states, rounded up."""
    if isinstance(usd, Decimal | int) and 0 <= usd <= _MAX_CHARGE_USD:
        return math.ceil(round(Decimal(usd) * 10**6, 3))  # the first rounding drops float noise
    return None


def _without_nulls(value: Any) -> Any:
    match value:
        case dict():
            return {name: _without_nulls(each) for name, each in value.items() if each is not None}
        case list():
            return [_without_nulls(each) for each in value if each is not None]
    return value
