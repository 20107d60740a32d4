"""Query parameters that the API and the dashboard read alike."""

import base64
import re
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import Depends, Query
from pydantic import AfterValidator

from sekisho.api.routing import AppRuntime
from sekisho.core.calendar import parse_day, parse_month
from sekisho.core.errors import Invalid

_PLACE = re.compile(rb"[ -~]*")


def cursor_for(place: str | None) -> str | None:
    """A place in a list can hold spaces and `#`. Its cursor can be pasted into a URL as it is."""
    return place and base64.urlsafe_b64encode(place.encode()).decode().rstrip("=")


def _place_of(cursor: str) -> str:
    with suppress(ValueError):
        place = base64.urlsafe_b64decode(f"{cursor}==")
        if _PLACE.fullmatch(place) and cursor_for(place.decode()) == cursor:
            return place.decode()
    raise Invalid("the cursor is not one that an earlier page gave")


async def _days(
    first: Annotated[str, Query(alias="from", examples=["2026-05-01"])] = "",
    last: Annotated[str, Query(alias="to", examples=["2026-05-31"])] = "",
) -> tuple[date | None, date | None]:
    return parse_day(first) if first else None, parse_day(last) if last else None


async def _month(
    runtime: AppRuntime, month: Annotated[str, Query(examples=["2026-05"])] = ""
) -> str:
    return parse_month(month) if month else runtime.calendar.month(runtime.clock.now())


# A route is given the place that the cursor stands for.
Cursor = Annotated[str, Query(max_length=540), AfterValidator(_place_of)]
Limit = Annotated[int, Query(ge=1, le=200)]
Days = Annotated[tuple[date | None, date | None], Depends(_days)]
Month = Annotated[str, Depends(_month)]
