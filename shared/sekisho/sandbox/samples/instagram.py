"""Sample Instagram accounts and media, which refuse what Instagram refuses."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from sekisho.sandbox.samples.graph_rules import (
    Body,
    GraphError,
    Query,
    figure,
    link,
    listed,
    page,
    selected,
)

_DAY_S = 86_400
_TOTALS = {
    *("views", "reach", "accounts_engaged", "total_interactions", "likes", "comments", "shares"),
    *("saves", "replies", "reposts", "follows_and_unfollows", "profile_links_taps"),
}
_SERIES = {"reach", "follower_count"}
_DEMOGRAPHICS = {
    f"{who}_demographics" for who in ("follower", "engaged_audience", "reached_audience")
}
_ACCOUNT_BREAKDOWNS = {
    *("follow_type", "media_product_type", "contact_button_type"),
    *("age", "gender", "country", "city"),
}
_ANY_MEDIA = {"views", "reach", "shares", "total_interactions", "reposts"}
_VISITS = {"follows", "profile_visits", "profile_activity"}
_REACTIONS = {"likes", "comments", "saved"}
_WATCHING = {"ig_reels_avg_watch_time", "ig_reels_video_view_total_time", "reels_skip_rate"}
_MEDIA_METRICS = {
    "FEED": _ANY_MEDIA | _REACTIONS | _VISITS,
    "REELS": _ANY_MEDIA | _REACTIONS | _WATCHING,
    "STORY": _ANY_MEDIA | _VISITS | {"replies", "navigation", "link_clicks"},
}
_MEDIA_BREAKDOWNS = {
    "story_navigation_action_type": "navigation",
    "action_type": "profile_activity",
}
_MEDIA_FIELDS = {
    *("id", "alt_text", "caption", "children", "comments_count", "is_comment_enabled", "owner"),
    *("is_shared_to_feed", "like_count", "media_product_type", "media_type", "media_url"),
    *("permalink", "shortcode", "thumbnail_url", "timestamp", "username"),
}


@dataclass
class Media:
    """Its figures change when `viewers` does."""

    fields: Body
    posted_at: float
    viewers: int = 100

    def get(self, edge: str, query: Query) -> Body:
        if not edge:
            return selected(self.fields, query, _MEDIA_FIELDS)
        if edge != "insights":
            raise GraphError(100, f"Tried accessing nonexisting field ({edge})")
        kind, metrics = self.fields["media_product_type"], listed(query, "metric")
        _check_metrics(metrics, _MEDIA_METRICS[kind])
        if "breakdown" in query and metrics != [_MEDIA_BREAKDOWNS.get(query["breakdown"])]:
            raise GraphError(100, "Incompatible breakdowns with metric")
        if kind == "STORY" and self.viewers < 5:
            raise GraphError(10, "Not enough viewers for the media to show insights")
        rows = []
        for metric in metrics:
            value = figure(self.fields["id"], metric) + self.viewers
            row = {"name": metric, "period": "lifetime", "values": [{"value": value}]}
            rows.append(row | (_total(value, query) if "breakdown" in query else {}))
        return {"data": rows}


@dataclass
class Account:
    id: str
    username: str
    media: list[Media] = field(default_factory=list)

    def add(self, media_id: str, kind: str, posted_at: float, cdn_url: str) -> Media:
        fields = {
            "id": media_id,
            "caption": f"Sample {kind.lower()} {media_id[-3:]} 本日のおすすめ",
            "media_type": "VIDEO" if kind == "REELS" else "IMAGE",
            "media_product_type": kind,
            "media_url": f"{cdn_url}/{media_id}.jpg?oe=6122D39D",
            "timestamp": _written(posted_at),
            "like_count": figure(media_id),
            "owner": {"id": self.id},
            "username": self.username,
        }
        self.media.append(added := Media(fields, posted_at))
        return added

    def get(self, edge: str, query: Query, now: float) -> Body:
        if edge == "insights":
            return self._insights(query, now)
        if not edge:
            profile = {"id": self.id, "username": self.username, "media_count": len(self.media)}
            return selected(profile, query, profile)
        if edge not in ("media", "stories"):
            raise GraphError(100, f"Tried accessing nonexisting field ({edge})")
        since = now - _DAY_S if edge == "stories" else int(query.get("since", 0))
        rows = [
            each.get("", query)
            for each in sorted(self.media, key=lambda each: -each.posted_at)
            if (each.fields["media_product_type"] == "STORY") == (edge == "stories")
            and since <= each.posted_at <= int(query.get("until", now + 1))
        ]
        return page(rows, query)

    def _insights(self, query: Query, now: float) -> Body:
        metrics, total = listed(query, "metric"), query.get("metric_type") == "total_value"
        lifetime = query.get("period") == "lifetime"
        _check_metrics(metrics, _DEMOGRAPHICS if lifetime else _TOTALS if total else _SERIES)
        if not _ACCOUNT_BREAKDOWNS.issuperset(listed(query, "breakdown")):
            raise GraphError(100, f"breakdown[0] must be one of: {sorted(_ACCOUNT_BREAKDOWNS)}")
        if "period" not in query or (lifetime and not {"breakdown", "timeframe"} <= query.keys()):
            raise GraphError(100, "A required parameter is missing")
        until = int(query.get("until", now))
        since = int(query.get("since", until - _DAY_S))
        if until - since > 30 * _DAY_S:
            raise GraphError(
                100, "There cannot be more than 30 days (2592000 s) between since and until"
            )
        if since < now - 730 * _DAY_S:
            raise GraphError(100, "since param is not valid. Metrics data is available for 2 years")
        rows = []
        for metric in metrics:
            days = range(since + _DAY_S, until + 3602, _DAY_S)  # a day can be an hour short
            values = [
                {"value": figure(self.id, metric, at), "end_time": _written(at)} for at in days
            ]
            whole = _total(figure(self.id, metric, since, until), query)
            row = {"name": metric, "period": query["period"], "id": f"{self.id}/insights/{metric}"}
            rows.append(row | (whole if total else {"values": values}))
        return {"data": rows, "paging": {"next": link(query, since=until)}}


def _check_metrics(metrics: list[str], known: set[str]) -> None:
    if not metrics:
        raise GraphError(100, "The parameter metric is required")
    for place, metric in enumerate(metrics):
        if metric not in known:
            allowed = ", ".join(sorted(known))
            raise GraphError(100, f"metric[{place}] must be one of the following values: {allowed}")


def _total(value: int, query: Query) -> Body:
    total: Body = {"value": value}
    if keys := listed(query, "breakdown"):
        result = {"dimension_values": ["sample"] * len(keys), "value": value}
        total["breakdowns"] = [{"dimension_keys": keys, "results": [result]}]
    return {"total_value": total}


def _written(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%S%z")
