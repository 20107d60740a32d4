"""Instagram's accounts, media and insights."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import chain, islice
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from sekisho.core.calendar import Calendar
from sekisho.insights.sources.exchange import REFUSALS, Exchange, Json, Kind, SourceError
from sekisho.insights.sources.graph import Graph

DAYS = Calendar(ZoneInfo("America/Los_Angeles"))  # for every account, wherever it is

_LONGEST_RANGE_S = 2_592_000
_COMMON = ["views", "reach", "shares", "total_interactions"]
_POSTS = [*_COMMON, "likes", "comments", "saved"]
# The archive reads these too, and what it leaves out is gone in a day.
_STORIES = [*_COMMON, "reposts", "replies", "link_clicks", "follows", "profile_visits"]
_USUAL_METRICS = {
    "FEED": [*_POSTS, "follows", "profile_visits", "profile_activity"],
    "REELS": [*_POSTS, "ig_reels_avg_watch_time", "ig_reels_video_view_total_time"],
    "STORY": [*_STORIES, "navigation", "profile_activity"],
}
_BREAKDOWNS = {"navigation": "story_navigation_action_type", "profile_activity": "action_type"}
_STORY_FIELDS = (
    "id,caption,media_type,media_product_type,media_url,permalink,thumbnail_url,timestamp"
)
_PAGES_SEARCHED = 10

# `map`, or a thread pool's.
Mapper: TypeAlias = Callable[
    [Callable[["InsightsRequest"], Exchange], list["InsightsRequest"]], Iterator[Exchange]
]


class Window(NamedTuple):
    """Whole days, both included."""

    first: date
    last: date

    def bounds(self) -> dict[str, int]:
        """`until` stops a second short of midnight, so that no instant is in two windows."""
        return {"since": start_of(self.first), "until": end_of(self.last)}


def start_of(day: date) -> int:
    return int(DAYS.midnight(day).timestamp())


def end_of(day: date) -> int:
    return start_of(day + timedelta(days=1)) - 1


def windows(first: date, last: date, most_days: int = 30) -> Iterator[Window]:
    while first <= last:
        end = min(first + timedelta(days=most_days - 1), last)
        if end_of(end) - start_of(first) > _LONGEST_RANGE_S:  # the clocks went back an hour
            end -= timedelta(days=1)
        yield Window(first, end)
        first = end + timedelta(days=1)


class InsightsRequest(NamedTuple):
    """A request for metrics of an account or a media item."""

    node: str
    metrics: Sequence[str]
    options: Json


def media_insights(
    graph: Graph, media: str, metrics: Sequence[str], run_all: Mapper = map
) -> list[Exchange]:
    """A breakdown is an error beside any other metric, so each goes in a request of its own."""
    plain = [metric for metric in metrics if metric not in _BREAKDOWNS]
    requests = [InsightsRequest(media, plain, {})] if plain else []
    requests += [
        InsightsRequest(media, [metric], {"breakdown": _BREAKDOWNS[metric]})
        for metric in metrics
        if metric in _BREAKDOWNS
    ]
    return list(chain.from_iterable(insights(graph, requests, run_all)))


def usual_metrics(product_type: str) -> list[str]:
    return _USUAL_METRICS.get(product_type, _COMMON)


def insights(
    graph: Graph, requests: list[InsightsRequest], run_all: Mapper = map
) -> list[list[Exchange]]:
    """The answers to each request. One bad metric fails a call, so then each is asked alone."""

    def ask(request: InsightsRequest) -> Exchange:
        metric = ",".join(request.metrics)
        return graph.get(f"/{request.node}/insights", {"metric": metric, **request.options})

    together = list(run_all(ask, requests))
    retries = list(map(_one_by_one, requests, together))
    alone = run_all(ask, list(chain.from_iterable(retries)))
    return [
        _to_show(whole, list(islice(alone, len(parts))))
        for whole, parts in zip(together, retries, strict=True)
    ]


def _one_by_one(request: InsightsRequest, whole: Exchange) -> list[InsightsRequest]:
    """A request for each metric, if one of them may have failed the others."""
    if len(request.metrics) > 1 and whole.failed_with(Kind.INVALID_REQUEST, Kind.NOT_ENOUGH_DATA):
        return [request._replace(metrics=[metric]) for metric in request.metrics]
    return []


def _to_show(whole: Exchange, parts: list[Exchange]) -> list[Exchange]:
    """If every metric fails as they all did together, the fault is no metric's: tell it once."""
    messages = {each.failure and each.failure.message for each in [whole, *parts]}
    return [whole] if len(messages) == 1 else parts


def accounts(graph: Graph) -> Iterator[tuple[str, Json]]:
    """Every account linked to a Page that the token can see. Raises `SourceError`."""
    for page in graph.every("/me/accounts", "instagram_business_account{id,username}"):
        if account := page.get("instagram_business_account"):
            yield str(account["id"]), account


def profile(graph: Graph, account: str) -> Exchange:
    """Only an Instagram account has `media_count`: for any other object this fails."""
    return graph.get(f"/{account}", {"fields": "id,username,media_count"})


def live_stories(graph: Graph, account: str) -> Iterator[Json]:
    return graph.every(f"/{account}/stories", _STORY_FIELDS)


def story_reading(graph: Graph, account: str, story: str) -> list[Exchange]:
    """A story's usual metrics, or nothing if it has ended since it was listed."""
    exchanges = media_insights(graph, story, usual_metrics("STORY"))
    if exchanges[-1].failed_with(*REFUSALS):
        with suppress(SourceError):
            if all(str(live.get("id")) != story for live in live_stories(graph, account)):
                return []
    return exchanges


def owned_product_type(graph: Graph, account: str, media: str) -> str | None:
    """FEED, REELS or the like if `media` is shown to be the account's, and None otherwise.

    Meta names the owner only to the media's creator, and gives others a username. With neither,
    the account's own lists decide. Raises `SourceError` if Meta cannot be asked.
    """
    asked = graph.get(f"/{media}", {"fields": "id,owner,username,media_product_type"})
    about = {} if asked.failed_with(*REFUSALS) else asked.body
    product_type = str(about.get("media_product_type", ""))
    if isinstance(owner := about.get("owner"), dict):
        return product_type if str(owner.get("id")) == account else None
    if username := about.get("username"):
        found = profile(graph, account)
        if not found.failure and found.body.get("username"):
            return product_type if found.body["username"] == username else None
    for edge, usual in (("media", ""), ("stories", "STORY")):
        for row in graph.every(f"/{account}/{edge}", "id,media_product_type", _PAGES_SEARCHED):
            if str(row.get("id")) == media:
                return str(row.get("media_product_type", usual))
    return None
