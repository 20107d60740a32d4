"""`ga4_report`, `ga4_realtime` and `ga4_metadata`."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, TypeAlias

from pydantic import Field

from sekisho.core.calendar import parse_day
from sekisho.insights.scopes import Scope, Source, tidy
from sekisho.insights.sources.exchange import Exchange, Failure, Json, objects
from sekisho.insights.sources.sifting import Sifted, sift
from sekisho.insights.tools.arguments import COMMAS, Paged, Property, parsed_by
from sekisho.insights.tools.calls import Call, Page, Tool, time_zone
from sekisho.insights.tools.pages import how_many_fit, with_rows_that_fit

_LISTS = ("dimensions", "metrics", "comparisons")
_MOST_ROWS = 1000  # more never fit a page, and Google charges quota for the rows that it sends


def _parse_date(text: str) -> str:
    if re.fullmatch(r"today|yesterday|[0-9]{1,4}daysago", word := tidy(text)):
        return word.replace("ago", "Ago")
    return parse_day(text).isoformat()


_Date: TypeAlias = Annotated[str, parsed_by(_parse_date)]
_Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200), parsed_by(str.strip)]
_Names: TypeAlias = Annotated[list[_Name], COMMAS]


class _Table(Paged):
    property_id: Property
    dimensions: _Names = Field([], max_length=9, description="API names, such as country.")
    metrics: _Names = Field(["activeUsers"], min_length=1, max_length=10)
    dimension_filter: Json | None = Field(
        None,
        description='A FilterExpression, such as {"filter": {"fieldName": "country", '
        '"stringFilter": {"value": "Japan"}}}.',
    )
    metric_filter: Json | None = Field(None, description="A FilterExpression on metrics.")
    order_bys: list[Json] | None = Field(
        None, description='Such as [{"metric": {"metricName": "activeUsers"}, "desc": true}].'
    )
    limit: int = Field(250, ge=1, le=10_000, description="The most rows on a page.")


class Report(_Table):
    start_date: _Date = Field("28daysAgo", description="YYYY-MM-DD, NdaysAgo, yesterday or today.")
    end_date: _Date = Field("yesterday", description="The last day, which is included.")
    keep_empty_rows: bool = Field(False, description="Google leaves out rows that are all zero.")


class Realtime(_Table):
    start_minutes_ago: int = Field(29, ge=0, le=59, description="Over 29 needs Analytics 360.")
    end_minutes_ago: int = Field(0, ge=0, le=59)


class Metadata(Paged):
    property_id: Property
    contains: _Name | None = Field(None, description="Only entries with this text in a name.")


def _report(call: Call, given: Report) -> Page:
    offset = call.place.get("offset", 0)
    options = {
        "dateRanges": [{"startDate": given.start_date, "endDate": given.end_date}],
        "keepEmptyRows": given.keep_empty_rows,
        "limit": str(min(given.limit, _MOST_ROWS)),
        "offset": offset and str(offset),
    }
    table, columns, refusals = _table(call, given, "runReport", options)
    if table.failure:
        return Page.of([table, *refusals], **time_zone(table.failure, "timeZone"))
    page, count = with_rows_that_fit(table, "rows", call.room, beside=refusals)
    more = count and offset + count < int(table.body.get("rowCount", 0))
    rest = {"offset": offset + count, "columns": columns} if more else None
    return Page.of([page, *refusals], rest, **time_zone(table.body.get("metadata", {}), "timeZone"))


def _realtime(call: Call, given: Realtime) -> Page:
    """Realtime reports have no offset, so each page asks again and skips what was shown."""
    skip = call.place.get("skip", 0)
    minutes = {"startMinutesAgo": given.start_minutes_ago, "endMinutesAgo": given.end_minutes_ago}
    options = {"minuteRanges": [minutes], "limit": str(skip + min(given.limit, _MOST_ROWS))}
    profile = _profile(call, given.property_id)
    table, columns, refusals = _table(call, given, "runRealtimeReport", options)
    rest = None
    if not table.failure:
        total = int(table.body.get("rowCount", len(objects(table.body, "rows"))))
        table, stop = with_rows_that_fit(table, "rows", call.room, skip, refusals)
        rest = {"skip": stop, "columns": columns} if skip < stop < total else None
    return Page.of([table, *refusals], rest, **time_zone(profile(), "timeZone"))


def _metadata(call: Call, given: Metadata) -> Page:
    skip = call.place.get("skip", 0)
    profile = _profile(call, given.property_id)
    whole = call.sources.ga4_metadata(given.property_id, call.deadline, reuse=skip > 0)
    zone = time_zone(profile(), "timeZone")
    if whole.failure:
        return Page.of([whole], **zone)
    wanted = (given.contains or "").casefold()
    entries = [
        (member, entry)
        for member in _LISTS
        for entry in objects(whole.body, member)
        if not wanted or wanted in f"{entry.get('apiName')} {entry.get('uiName')}".casefold()
    ][skip:]
    count = how_many_fit((entry for _, entry in entries), call.room)
    lists = {
        member: [entry for each, entry in entries[:count] if each == member]
        for member in _LISTS
        if member in whole.body
    }
    rest = {"skip": skip + count} if count < len(entries) else None
    return Page.of([replace(whole, outcome=whole.body | lists)], rest, **zone)


def _table(call: Call, given: _Table, method: str, options: Json) -> Sifted:
    analytics = call.sources.analytics(call.deadline)

    def send(metrics: list[str], more: Json) -> Exchange:
        body = {
            "dimensions": [{"name": name} for name in given.dimensions],
            "metrics": [{"name": name} for name in metrics],
            "dimensionFilter": given.dimension_filter,
        }
        return analytics.report(given.property_id, method, body | options | more)

    def ask(metrics: list[str]) -> Exchange:
        return send(metrics, {"metricFilter": given.metric_filter, "orderBys": given.order_bys})

    def probe(metric: str) -> Exchange:
        return send([metric], {"limit": "1"})

    return sift(ask, probe, call.place.get("columns", given.metrics), call.sources.pool)


def _profile(call: Call, property_id: str) -> Callable[[], Json | Failure]:
    """Signs in first, or the look-up and the request beside it would each do so."""
    call.sources.analytics(call.deadline).sign_in()
    return call.sources.profile(Scope(Source.GA4, property_id), call.deadline)


REPORT = Tool(
    "ga4_report",
    "GA4 report",
    "A Google Analytics 4 report; ga4_metadata lists the names to use. Values are strings. The "
    "response's `metadata` says if Google sampled, withheld or grouped data: pass that on.",
    Report,
    Source.GA4,
    _report,
)
REALTIME = Tool(
    "ga4_realtime",
    "GA4 realtime report",
    "Google Analytics 4 activity in the last 30 minutes. Metrics: activeUsers, eventCount, "
    "keyEvents, screenPageViews. It has only a few dimensions, such as minutesAgo, country, city, "
    "deviceCategory, platform, eventName and unifiedScreenName (the page's title). Each page of "
    "the reply is a new reading, so rows can move between pages.",
    Realtime,
    Source.GA4,
    _realtime,
)
METADATA = Tool(
    "ga4_metadata",
    "GA4 dimensions and metrics",
    "The dimensions and metrics that a Google Analytics 4 property offers, custom ones included.",
    Metadata,
    Source.GA4,
    _metadata,
)
