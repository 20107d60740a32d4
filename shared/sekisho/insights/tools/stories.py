"""`instagram_stories`, which reads the archive and never asks Meta."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from sekisho.core.clock import stamp
from sekisho.insights.scopes import Source
from sekisho.insights.sources.exchange import Json
from sekisho.insights.sources.instagram import DAYS
from sekisho.insights.stories.archive import FIRST, LAST, Record
from sekisho.insights.tools.arguments import TIDY, check_order
from sekisho.insights.tools.calls import Call, Page, Tool
from sekisho.insights.tools.instagram import PACIFIC, DayRange
from sekisho.insights.tools.pages import size


class Stories(DayRange):
    readings: Annotated[Literal["all", "latest"], TIDY] = Field(
        "all", description="A story has up to 24 readings; latest fits far more stories on a page."
    )


def _stories(call: Call, given: Stories) -> Page:
    check_order(given.since, given.until)
    low = stamp(DAYS.midnight(given.since)) if given.since else FIRST
    high = stamp(DAYS.midnight(given.until + timedelta(days=1))) if given.until else LAST
    place = call.place or {"runs": high, "stories": high}
    room = call.room
    runs: list[Record] = []
    records: list[Record] = []
    next_run = next_story = None
    if place["runs"]:
        found = call.archive.runs(given.account_id, low, place["runs"])
        runs, next_run = _take(found, room // 5 if place["stories"] else room, at_least=1)
        room -= sum(size(run.shown) for run in runs)
    if place["stories"]:
        found = call.archive.stories(given.account_id, low, place["stories"])
        wanted = found if given.readings == "all" else _latest(found)
        records, next_story = _take(wanted, room, at_least=0 if runs else 1)
    content = {
        **PACIFIC,
        "request": given.model_dump(mode="json", exclude_none=True),
        "runs": [run.shown for run in runs],
        "stories": _nested(records),
    }
    rest = {"runs": next_run, "stories": next_story}
    return Page(content, rest if next_run or next_story else None)


def _take(records: Iterator[Record], room: int, at_least: int) -> tuple[list[Record], str | None]:
    """The records that fit, and the place of the first that does not."""
    taken: list[Record] = []
    for record in records:
        if (room := room - size(record.shown)) < 0 and len(taken) >= at_least:
            return taken, record.place
        taken.append(record)
    return taken, None


def _latest(records: Iterator[Record]) -> Iterator[Record]:
    last_kind = ""
    for record in records:
        if not record.kind == last_kind == "reading":
            yield record
        last_kind = record.kind


def _nested(records: list[Record]) -> list[Json]:
    stories: list[Json] = []
    for record in records:
        if record.kind == "story":
            stories.append(record.shown | {"readings": []})
            continue
        reading = dict(record.shown)
        story_id = reading.pop("story_id")
        if not stories:
            stories.append({"story_id": story_id, "continued": True, "readings": []})
        stories[-1]["readings"].append(reading)
    return stories


STORIES = Tool(
    "instagram_stories",
    "Instagram story archive",
    "An account's archived stories, newest first: their fields, the readings of their insights and "
    "links to their files, good for up to an hour. A story marked continued goes on from the last "
    "page. `runs` has each attempt to collect them: where runs are failed, unfinished or absent, "
    "stories may be missing, so say so. Meta gives 0 replies for stories made in Japan or Europe.",
    Stories,
    Source.INSTAGRAM,
    _stories,
)
