"""A sample Meta ad account and its report runs, which refuse what Meta refuses."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import groupby, product

from sekisho.sandbox.samples.graph_rules import (
    Body,
    GraphError,
    Query,
    figure,
    listed,
    page,
    selected,
)

_LEVELS = ("account", "campaign", "adset", "ad")
_COUNTS = ("impressions", "reach", "clicks")
_FIELDS = {
    *(f"{level}_{what}" for level in _LEVELS for what in ("id", "name")),
    *(*_COUNTS, "spend", "ctr", "actions", "account_currency"),
}
_BREAKDOWNS = {
    "age": ["18-24", "25-34", "35-44"],
    "gender": ["female", "male"],
    "country": ["JP"],
    "device_platform": ["desktop", "mobile_app"],
    "publisher_platform": ["facebook", "instagram"],
}
_PRESET_DAYS = {"yesterday": 1, "last_7d": 7, "last_30d": 30, "maximum": 1100}
_HISTORY = timedelta(days=37 * 31)
_MOST_ROWS_AT_ONCE = 5000


@dataclass
class AdAccount:
    """`size` is how many campaigns, ad sets or ads it has."""

    id: str
    name: str
    size: int = 3

    def get(self, edge: str, query: Query, now: float) -> Body:
        if edge != "insights":
            profile = {"id": self.id, "name": self.name, "currency": "JPY"}
            profile["timezone_name"] = "Asia/Tokyo"
            return selected(profile, query, profile)
        if len(rows := self.rows(query, now)) > _MOST_ROWS_AT_ONCE:
            raise GraphError(1, "Please reduce the amount of data you're asking for, then retry")
        return page(rows, query)

    def rows(self, query: Query, now: float) -> list[Body]:
        fields, level = listed(query, "fields"), query.get("level", "account")
        if unknown := [name for name in fields if name not in _FIELDS]:
            raise GraphError(100, f"{', '.join(unknown)} is not valid for fields param")
        names = listed(query, "breakdowns")
        if level not in _LEVELS or not _BREAKDOWNS.keys() >= set(names):
            raise GraphError(100, "level or breakdowns[0] must be one of the documented values")
        objects = range(1 if level == "account" else self.size)
        slices = product(*(_BREAKDOWNS[name] for name in names))
        rows = []
        for span, number, parts in product(_spans(query, now), objects, slices):
            seed = figure(self.id, span, number, parts)
            values: Body = {name: str(figure(seed, name)) for name in _COUNTS} | {
                f"{level}_id": str(1200 + number),
                f"{level}_name": f"{self.name} {level} {number}",
                "account_id": self.id.removeprefix("act_"),
                "account_currency": "JPY",
                "spend": str(seed * 10),
                "ctr": f"{seed / 1000:.6f}",
                "actions": [{"action_type": "link_click", "value": str(seed // 10)}],
            }
            rows.append(
                {name: values[name] for name in fields if name in values}
                | dict(zip(("date_start", "date_stop", *names), (*span, *parts), strict=True))
            )
        return rows


@dataclass
class ReportRun:
    """It runs for one poll, and is complete from the second."""

    id: str
    account: AdAccount
    rows: list[Body]
    polls: int = 0
    ends_as: str = "Job Completed"

    def get(self, edge: str, query: Query) -> Body:
        if edge == "insights":
            if self.polls < 2:
                raise GraphError(2601, "Error accessing adreport job")
            return page(self.rows, query)
        self.polls += 1
        status = {
            "id": self.id,
            "account_id": self.account.id.removeprefix("act_"),
            "async_status": "Job Running" if self.polls < 2 else self.ends_as,
            "async_percent_completion": 40 if self.polls < 2 else 100,
        }
        return selected(status, query, status) if "fields" in query else status


def _spans(query: Query, now: float) -> list[tuple[str, str]]:
    """The first and last day of each row."""
    first, last = _range(query, datetime.fromtimestamp(now, UTC).date())
    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    increment = query.get("time_increment", "")
    if increment == "monthly":
        spans = [list(month) for _, month in groupby(days, lambda day: day.month)]
    else:
        step = int(increment) if increment.isdigit() else len(days)
        spans = [days[start : start + step] for start in range(0, len(days), step)]
    return [(str(span[0]), str(span[-1])) for span in spans]


def _range(query: Query, today: date) -> tuple[date, date]:
    preset = query.get("date_preset", "last_30d")
    if "time_range" in query:
        asked = json.loads(query["time_range"])
        first, last = date.fromisoformat(asked["since"]), date.fromisoformat(asked["until"])
    elif preset == "last_month":
        last = today.replace(day=1) - timedelta(days=1)
        first = last.replace(day=1)
    elif days := _PRESET_DAYS.get(preset):
        first, last = today - timedelta(days=days), today - timedelta(days=1)
    else:
        raise GraphError(100, f"date_preset must be one of: last_month, {', '.join(_PRESET_DAYS)}")
    if first < today - _HISTORY:
        raise GraphError(3018, "The start date cannot be beyond 37 months from the current date")
    return first, last
