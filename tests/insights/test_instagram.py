import json
from datetime import date, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.messages import Reply
from sekisho.insights.sources.instagram import windows
from sekisho.insights.tools.pages import PAGE_BYTES
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import CAFE, SALON, post_of


def metrics_in(reply):
    return [row["name"] for response in reply.responses for row in response["data"]]


def test_a_reply_says_what_was_asked_when_and_in_which_zone(cafe):
    reply = cafe(
        "instagram_account_insights", account_id=CAFE, metrics=["reach"], until="2026-05-01"
    )

    (result,) = reply["results"]
    assert reply["time_zone"] == "America/Los_Angeles"
    assert result["fetched_at"] == "2026-05-15T03:00:00.000Z"
    assert result["request"] == {
        "method": "GET",
        "path": f"/{CAFE}/insights",
        "parameters": {
            "metric": "reach",
            "period": "day",
            "metric_type": "total_value",
            "since": 1777618800,  # 2026-05-01T07:00:00Z
            "until": 1777705199,
        },
    }


def test_a_long_range_comes_back_window_by_window(cafe):
    pages = cafe.pages("instagram_account_insights", account_id=CAFE, since="2024-06-01")

    spans = [result["request"]["parameters"] for page in pages for result in page["results"]]
    assert len(pages) == 2 and len(spans) == 24
    assert not any(page.errors for page in pages)
    assert all(later["since"] == sooner["until"] + 1 for sooner, later in pairwise(spans))
    assert pages[0]["windows"][0]["first"] == "2024-06-01"
    assert pages[-1]["windows"][-1]["last"] == "2026-05-14"


def test_daily_asks_for_each_day_once(cafe):
    days = {"since": "2026-03-01", "until": "2026-03-31", "daily": True}
    pages = cafe.pages("instagram_account_insights", account_id=CAFE, **days)

    firsts = [window["first"] for page in pages for window in page["windows"]]
    assert firsts == [f"2026-03-{day:02d}" for day in range(1, 32)]


@given(st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.integers(0, 800))
def test_windows_cover_a_range_once_and_none_is_too_long_for_meta(first, length):
    found = list(windows(first, first + timedelta(days=length)))

    assert (found[0].first, found[-1].last) == (first, first + timedelta(days=length))
    assert all(b.bounds()["since"] == a.bounds()["until"] + 1 for a, b in pairwise(found))
    assert all(0 < each.bounds()["until"] - each.bounds()["since"] <= 2_592_000 for each in found)


def test_a_retired_metric_fails_alone(cafe):
    reply = cafe("instagram_account_insights", account_id=CAFE, metrics="views, impressions,REACH")

    assert metrics_in(reply) == ["views", "reach"] and not reply.failed
    assert reply["results"][1]["request"]["parameters"]["metric"] == "impressions"
    assert reply.kinds == ["invalid_request"]


def test_a_fault_that_is_no_metrics_own_is_told_once(cafe):
    reply = cafe("instagram_account_insights", account_id=CAFE, breakdown="follower_type")

    assert reply.failed and reply.kinds == ["invalid_request"]


@pytest.mark.parametrize(
    ("kind", "own_metric"),
    [("FEED", "saved"), ("REELS", "ig_reels_avg_watch_time"), ("STORY", "navigation")],
)
def test_default_metrics_suit_the_kind_of_media(agency, cafe, kind, own_metric):
    media = agency.meta.add_media(agency.meta.nodes[CAFE], kind)

    reply = cafe("instagram_media_insights", account_id=CAFE, media_id=media.fields["id"])

    assert own_metric in metrics_in(reply) and not reply.errors


@pytest.mark.parametrize("withheld", [[], ["owner"], ["owner", "username"]])
def test_only_the_accounts_own_media_is_served_whatever_meta_tells_of_it(agency, cafe, withheld):
    own, other = post_of(agency.meta, CAFE), post_of(agency.meta, SALON)
    for name in withheld:
        del agency.meta.nodes[own].fields[name], agency.meta.nodes[other].fields[name]

    assert not cafe("instagram_media_insights", account_id=CAFE, media_id=own).failed
    refusals = [cafe("instagram_media_insights", account_id=CAFE, media_id=x) for x in (other, "5")]
    assert refusals[0].kinds == ["not_granted"]
    assert refusals[0].text.replace(other, "5") == refusals[1].text


def test_a_story_that_has_ended_is_referred_to_the_archive(agency, cafe):
    story = agency.meta.nodes[CAFE].media.pop().fields["id"]
    del agency.meta.nodes[story]

    (error,) = cafe("instagram_media_insights", account_id=CAFE, media_id=story).errors

    assert "instagram_stories" in error["advice"]


def test_media_is_not_served_while_its_owner_cannot_be_checked(agency, cafe):
    post = post_of(agency.meta, CAFE)
    agency.meta.faults[f"/{post}"] = GraphError(4, "Application request limit reached")

    reply = cafe("instagram_media_insights", account_id=CAFE, media_id=post)

    assert reply.kinds == ["throttled"] and "results" not in reply


def add_long_posts(agency, count):
    for hours in range(count):
        media = agency.meta.add_media(agency.meta.nodes[CAFE], hours_ago=2 + hours)
        media.fields["caption"] = "あ" * 2200


def ids_in(pages):
    return [row["id"] for page in pages for row in page.responses[0]["data"]]


def test_long_captions_are_paged_to_fit_and_none_is_lost(agency, cafe):
    add_long_posts(agency, 60)

    pages = cafe.pages("instagram_media", account_id=CAFE)

    assert len(ids_in(pages)) == len(set(ids_in(pages))) == 61
    assert max(len(page.text.encode()) for page in pages) <= PAGE_BYTES


def test_a_post_deleted_between_pages_hides_no_other(agency, cafe):
    add_long_posts(agency, 12)
    first = cafe("instagram_media", account_id=CAFE)
    del agency.meta.nodes[CAFE].media[0]

    second = cafe("instagram_media", account_id=CAFE, cursor=first["next_cursor"])

    assert len(set(ids_in([first, second]))) == 13


def test_an_empty_page_with_a_next_link_is_not_the_end(agency, cafe):
    paging = {"next": "https://meta.test/v27.0/1/media?after=MA%3D%3D"}
    agency.answer("/media", Reply.of_json(200, {"data": [], "paging": paging}))

    assert cafe("instagram_media", account_id=CAFE)["next_cursor"]


def test_numbers_keep_their_digits_and_missing_stays_missing(agency, cafe):
    body = '{"data":[{"id":"1","rate":0.10000000000000000001,"n":12345678901234567890,"x":1.50}]}'
    agency.answer("/media", Reply(200, body=body.encode()))

    assert f'"response":{body}' in cafe("instagram_media", account_id=CAFE).text


def test_half_an_emoji_in_a_caption_costs_no_value(agency, cafe):
    body = rb'{"data":[{"id":"1","caption":"\ud83d\ude00 \\ud83d cut \ud83d","like_count":7}]}'
    agency.answer("/media", Reply(200, body=body))

    (row,) = cafe("instagram_media", account_id=CAFE).responses[0]["data"]

    assert row == {"id": "1", "caption": "😀 \\ud83d cut \ufffd", "like_count": 7}


@pytest.mark.parametrize(
    ("name", "tool", "path_end"),
    [
        ("ig_account_reach_total_value_breakdown", "instagram_account_insights", "/insights"),
        ("ig_media_page_with_next", "instagram_media", "/media"),
        ("ig_media_profile_activity_breakdown", "instagram_media_insights", "/insights"),
        ("ig_story_navigation_breakdown", "instagram_media_insights", "/insights"),
    ],
)
def test_recorded_replies_come_through_value_for_value(
    agency, cafe, recorded, name, tool, path_end
):
    body = (recorded / "insights" / f"{name}.json").read_bytes()
    agency.answer(path_end, Reply(200, body=body))
    media = {"media_id": post_of(agency.meta, CAFE)} if tool == "instagram_media_insights" else {}

    reply = cafe(tool, account_id=CAFE, **media)

    assert reply.responses[0] == {"data": json.loads(body)["data"]}
    assert bool(reply["next_cursor"]) == (tool == "instagram_media")
    assert "REPLACED_TOKEN" not in reply.text
