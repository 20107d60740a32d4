"""What every adapter shares: a reply as typed values, and what one reply says."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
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
    sequel: "Call | None" = None  # the platform paused, and this call lets it go on


@dataclass(frozen=True)
class Call:
    request: Request
    read: Callable[[Reply], Reading]


def post(route: Route, path: str, fields: dict[str, Any], **headers: str) -> Request:
    """Fields that are None are left out. The key is added as the request is sent."""
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    named |= {"Accept": "application/json", "User-Agent": "Sekisho"}
    return Request.of_json("POST", route.url(path), _cleaned(fields), named)


def parsed(reply: Reply, shape: type[Shape]) -> Shape:
    """Raises `Fault`. A null counts as absent, since platforms use the two interchangeably."""
    try:
        return msgspec.convert(_cleaned(reply.json()), shape)
    except (Invalid, msgspec.ValidationError):
        raise faults.passing("sent a reply that is not in its format") from None


def embedded(error: object) -> Fault:
    return faults.of_embedded(jsontext.dumps(error).decode())


def micro_usd(usd: object) -> int | None:
    """A charge that a platform states, rounded up."""
    if isinstance(usd, Decimal | int) and 0 <= usd <= _MAX_CHARGE_USD:
        return math.ceil(round(Decimal(usd) * 10**6, 3))  # the first rounding drops float noise
    return None


def _cleaned(value: Any) -> Any:
    match value:
        case dict():
            return {
                _cleaned(name): _cleaned(each) for name, each in value.items() if each is not None
            }
        case list():
            return [_cleaned(each) for each in value if each is not None]
        case str():  # a title cut in the middle of an emoji ends in half a surrogate pair
            return value.encode(errors="replace").decode()
    return value
