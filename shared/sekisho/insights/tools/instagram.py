"""`instagram_account_insights`, `instagram_media` and `instagram_media_insights`."""

from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from sekisho.insights.scopes import Scope, Source
from sekisho.insights.sources import instagram
from sekisho.insights.sources.exchange import REFUSALS, Failure, SourceError
from sekisho.insights.sources.graph import Graph
from sekisho.insights.sources.instagram import DAYS, InsightsRequest, Window
from sekisho.insights.tools.arguments import (
    COMMAS,
    TIDY,
    Day,
    InstagramAccount,
    MetaName,
    MetaNames,
    ObjectId,
    Paged,
    check_order,
)
from sekisho.insights.tools.calls import Call, NotGranted, Page, Tool
from sekisho.insights.tools.pages import how_many_fit, meta_page, size

PACIFIC = {"time_zone": DAYS.zone.key}

_WINDOWS_PER_PAGE = 16
_MOST_METRICS = 30
_USUAL_METRICS = ["views", "reach", "accounts_engaged", "total_interactions"]

# A fixed list, because an edge such as `comments` would bring a paged list of other objects.
_MediaField: TypeAlias = Literal[
    "id", "alt_text", "caption", "children", "comments_count", "is_comment_enabled",
    "is_shared_to_feed", "like_count", "media_product_type", "media_type", "media_url",
    "permalink", "shortcode", "thumbnail_url", "timestamp", "username",
]  # fmt: skip
_USUAL_FIELDS: list[_MediaField] = [
    "id", "caption", "comments_count", "like_count", "media_product_type", "media_type",
    "media_url", "permalink", "thumbnail_url", "timestamp",
]  # fmt: skip


class DayRange(Paged):
    account_id: InstagramAccount
    since: Day | None = Field(None, description="The first day, YYYY-MM-DD, in Pacific time.")
    until: Day | None = Field(None, description="The last day, which is included.")


class AccountInsights(DayRange):
    metrics: MetaNames | None = Field(
        None,
        min_length=1,
        max_length=_MOST_METRICS,
        description="With period day and total_value: views, reach, accounts_engaged, "
        "total_interactions (these four by default), likes, comments, shares, saves, replies, "
        "reposts, follows_and_unfollows, profile_links_taps. With time_series: only reach (the "
        "default) and follower_count. With period lifetime, a breakdown and a timeframe: "
        "follower_demographics, engaged_audience_demographics, reached_audience_demographics.",
    )
    period: Annotated[Literal["day", "week", "days_28", "lifetime"], TIDY] = "day"
    metric_type: Annotated[Literal["total_value", "time_series"], TIDY] = Field(
        "total_value", description="total_value is Meta's one figure for each window."
    )
    breakdown: MetaNames | None = Field(
        None,
        max_length=4,
        description="follow_type, media_product_type, contact_button_type; for demographics age, "
        "gender, country, city.",
    )
    timeframe: MetaName | None = Field(None, description="For demographics: this_week, this_month.")
    daily: bool = Field(False, description="One window per day: a daily figure for any metric.")


class Media(DayRange):
    fields: Annotated[list[Annotated[_MediaField, TIDY]], COMMAS] = _USUAL_FIELDS
    limit: int = Field(25, ge=1, le=100, description="The most items on a page.")


class MediaInsights(Paged):
    account_id: InstagramAccount
    media_id: ObjectId = Field(description="The id of one of the account's posts or live stories.")
    metrics: MetaNames | None = Field(
        None,
        min_length=1,
        max_length=_MOST_METRICS,
        description="By default, the usual ones for the kind of media. Any kind: views, reach, "
        "shares, total_interactions, reposts. Posts and reels: likes, comments, saved. Posts and "
        "stories: follows, profile_visits, profile_activity. Reels: ig_reels_avg_watch_time, "
        "ig_reels_video_view_total_time (both in ms), reels_skip_rate. Stories: replies, "
        "navigation, link_clicks.",
    )


def _account_insights(call: Call, given: AccountInsights) -> Page:
    graph = _graph_for(call, given.account_id)
    metrics = given.metrics or (_USUAL_METRICS if given.metric_type == "total_value" else ["reach"])
    options = {
        "period": given.period,
        "metric_type": given.metric_type,
        "breakdown": ",".join(given.breakdown or []),
        "timeframe": given.timeframe,
    }
    windows = list(islice(_windows_left(call, given), _WINDOWS_PER_PAGE + 1))
    spans = [window.bounds() for window in windows[:_WINDOWS_PER_PAGE]] or [{}]
    requests = [InsightsRequest(given.account_id, metrics, options | span) for span in spans]
    answers = instagram.insights(graph, requests, call.sources.pool.map)
    days = [window._asdict() | window.bounds() for window in windows]
    shown = ([exchange.shown() for exchange in answer] for answer in answers)
    count = how_many_fit(shown, call.room - size(days))
    rest = None
    if count < len(windows):
        rest = {"first": windows[count].first, "last": _last_day(call, given)}
    exchanges = list(chain.from_iterable(answers[:count]))
    return Page.of(exchanges, rest, **PACIFIC, windows=days[:count])


def _windows_left(call: Call, given: AccountInsights) -> Iterator[Window]:
    """There are none without dates, when Meta's own default applies."""
    if not (first := given.since or given.until):
        return iter([])
    if "first" in call.place:
        first = date.fromisoformat(call.place["first"])
    last = _last_day(call, given)
    check_order(first, last)
    return instagram.windows(first, last, 1 if given.daily else 30)


def _last_day(call: Call, given: AccountInsights) -> date:
    """A cursor keeps it, so that "up to today" does not move between pages."""
    if "last" in call.place:
        return date.fromisoformat(call.place["last"])
    return given.until or DAYS.day(call.deadline.clock.now())


def _media(call: Call, given: Media) -> Page:
    check_order(given.since, given.until)
    parameters = {
        "fields": ",".join(dict.fromkeys(["id", *given.fields])),
        "since": given.since and instagram.start_of(given.since),
        "until": given.until and instagram.end_of(given.until),
        "limit": given.limit,
        "after": call.place.get("after"),
    }
    listed = _graph_for(call, given.account_id).get(f"/{given.account_id}/media", parameters)
    page, rest = meta_page(call, listed)
    return Page.of([page], rest, **PACIFIC)


def _media_insights(call: Call, given: MediaInsights) -> Page:
    graph = _graph_for(call, given.account_id)
    product_type = call.sources.owned_product_type(given.account_id, given.media_id, call.deadline)
    if product_type is None:
        advice = "instagram_media lists its posts. A story that has ended is in instagram_stories."
        raise NotGranted(f"media {given.media_id} of account {given.account_id}", advice)
    metrics = given.metrics or instagram.usual_metrics(product_type)
    exchanges = instagram.media_insights(graph, given.media_id, metrics, call.sources.pool.map)
    return Page.of(exchanges, **PACIFIC)


def _graph_for(call: Call, account: str) -> Graph:
    """Meta, once an id that only `instagram:*` admits is shown to be an Instagram account's.

    A campaign or a post has insights at the same path, and may be one that the tenant must not see.
    """
    access, sources = call.tenant.access, call.sources
    scope = Scope(Source.INSTAGRAM, account)
    sees_all_of_meta = access.sees_all(Source.INSTAGRAM) and access.sees_all(Source.META_ADS)
    if scope not in access.verdicts and not sees_all_of_meta:
        profile = sources.profile(scope, call.deadline)()
        if isinstance(profile, Failure):
            if profile.kind not in REFUSALS:
                raise SourceError(profile)
            if account not in dict(sources.accounts(Source.INSTAGRAM, call.deadline)):
                raise NotGranted(scope)
    return sources.graph(call.deadline)


ACCOUNT_INSIGHTS = Tool(
    "instagram_account_insights",
    "Instagram account insights",
    "Metrics of an Instagram account: without dates for the last 24 hours, with since alone up to "
    "today, with until alone for that day. A range over 30 days comes back window by window. Reach "
    "counts people, so windows cannot be added up.",
    AccountInsights,
    Source.INSTAGRAM,
    _account_insights,
)
MEDIA = Tool(
    "instagram_media",
    "Instagram posts and reels",
    "An Instagram account's posts and reels, newest first. Meta lists the newest 10,000.",
    Media,
    Source.INSTAGRAM,
    _media,
)
MEDIA_INSIGHTS = Tool(
    "instagram_media_insights",
    "Instagram media insights",
    "Lifetime metrics of one post, reel or live story. They can lag by 48 hours.",
    MediaInsights,
    Source.INSTAGRAM,
    _media_insights,
)
