"""`instagram_stories`, which reads the archive and never asks Meta."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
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
    every_run, every_story = _remaining(call, given)
    # The two queries wait together, though the stories get only the room that the runs leave.
    room_for_runs = call.room // 5 if call.place.get("stories", True) else call.room
    taking_runs = call.sources.pool.submit(_take, every_run, room_for_runs, at_least=1)
    newest = list(islice(every_story, 1))
    runs, next_run = taking_runs.result()
    room = call.room - sum(size(run.shown) for run in runs)
    records, next_story = _take(chain(newest, every_story), room, at_least=0 if runs else 1)
    content = {
        **PACIFIC,
        "request": given.model_dump(mode="json", exclude_none=True),
        "runs": [run.shown for run in runs],
        "stories": _nested(records),
    }
    rest = {"runs": next_run, "stories": next_story}
    return Page(content, rest if next_run or next_story else None)


def _remaining(call: Call, given: Stories) -> tuple[Iterator[Record], Iterator[Record]]:
    """The runs and the stories that no earlier page has shown. A list that ended has no place."""
    check_order(given.since, given.until)
    low = stamp(DAYS.midnight(given.since)) if given.since else FIRST
    high = stamp(DAYS.midnight(given.until + timedelta(days=1))) if given.until else LAST
    archive = call.archive()
    runs = stories = iter(list[Record]())
    if place := call.place.get("runs", high):
        runs = archive.runs(given.account_id, low, place)
    if place := call.place.get("stories", high):
        latest_only = given.readings == "latest"
        stories = archive.stories(given.account_id, low, place, latest_only=latest_only)
    return runs, stories


def _take(records: Iterator[Record], room: int, at_least: int) -> tuple[list[Record], str | None]:
    """The records that fit, and the place of the first that does not."""
    taken: list[Record] = []
    for record in records:
        if (room := room - size(record.shown)) < 0 and len(taken) >= at_least:
            return taken, record.place
        taken.append(record)
    return taken, None


def _nested(records: list[Record]) -> list[Json]:
    """Each story with its readings inside it."""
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
    "links to their files, good for up to an hour. Without dates it pages through the whole "
    "archive. A story marked continued goes on from the last page. `runs` has each attempt to "
    "collect them: where runs are failed, unfinished or absent, stories may be missing, so say so. "
    "Meta gives 0 replies for stories made in Japan or Europe.",
    Stories,
    Source.INSTAGRAM,
    _stories,
)
