import random
from functools import partial
from urllib.parse import parse_qs

import pytest

from sekisho.core.messages import Reply
from sekisho.insights.stories.archive import Archive
from sekisho.insights.tools.pages import PAGE_BYTES
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import CAFE, CAFE_ADS, CAFE_SITE, post_of

UNKNOWN = [f"unknown_{number}" for number in range(29)]


def largest(pages):
    return max(len(page.text.encode()) for page in pages)


def results(pages):
    return [each for page in pages for each in page["results"]]


@pytest.fixture
def wordy_refusals(agency):
    def refuse(request):
        query = parse_qs(request.url.partition("?")[2])
        (names,) = query.get("metric") or query["fields"]
        if "unknown" not in names:
            return agency.meta(request)
        return Reply.of_json(400, {"error": {"code": 100, "message": f"{names} {'x ' * 1500}"}})

    agency.answer("/insights", refuse)


@pytest.mark.parametrize(
    "tool", ["instagram_account_insights", "instagram_media_insights", "meta_ads_insights"]
)
def test_more_errors_than_fit_a_page_all_come_with_the_values(agency, cafe, wordy_refusals, tool):
    metrics = {"account_id": CAFE, "metrics": ["reach", *UNKNOWN]}
    arguments = {
        "instagram_account_insights": metrics | {"since": "2026-05-01"},
        "instagram_media_insights": metrics | {"media_id": post_of(agency.meta, CAFE)},
        "meta_ads_insights": {"account_id": CAFE_ADS, "fields": ["reach", *UNKNOWN]},
    }

    pages = cafe.pages(tool, **arguments[tool])

    assert [error["message"].split()[0] for page in pages for error in page.errors] == UNKNOWN
    assert len(results(pages)) == 30 and pages[0].responses[0]["data"]
    assert largest(pages) <= PAGE_BYTES


def test_a_failure_between_two_pages_of_errors_is_not_skipped(agency, cafe, wordy_refusals):
    post = post_of(agency.meta, CAFE)
    first = cafe("instagram_media_insights", account_id=CAFE, media_id=post, metrics=UNKNOWN)
    agency.answer("/insights", Reply.of_json(400, {"error": {"code": 4}}))

    assert cafe("instagram_media_insights", cursor=first["next_cursor"]).kinds == ["throttled"]


def test_a_long_cursor_is_counted_in_its_page(agency, cafe):
    agency.ga4.properties[CAFE_SITE].rows = 600
    paths = [random.Random(seed).randbytes(16).hex() for seed in range(400)]
    among = {"filter": {"fieldName": "pagePath", "inListFilter": {"values": paths}}}

    pages = cafe.pages(
        "ga4_report", property_id=CAFE_SITE, dimensions="pagePath", dimension_filter=among
    )

    assert sum(len(page.responses[0]["rows"]) for page in pages) == 600
    assert largest(pages) <= PAGE_BYTES


def test_the_archive_is_paged_without_losing_a_reading_or_a_run(world, agency, cafe):
    account = agency.meta.nodes[CAFE]
    archive = partial(cafe, "instagram_stories", account_id=CAFE)
    stories = [account.media[1], *(agency.meta.add_media(account, "STORY") for _ in range(3))]
    for _ in range(20):
        for each in stories:
            each.viewers += 1
        world.invoke("stories")
        world.clock.sleep(3600)

    pages = cafe.pages("instagram_stories", account_id=CAFE)

    readings = [
        (s["story_id"], r["read_at"]) for p in pages for s in p["stories"] for r in s["readings"]
    ]
    assert len(readings) == len(set(readings)) == 80
    assert sum(len(page["runs"]) for page in pages) == 20
    assert len(pages) > 1 and max(len(page.text.encode()) for page in pages) <= PAGE_BYTES
    latest = archive(readings="latest")["stories"]
    assert [r["read_at"] for s in latest for r in s["readings"]] == [readings[0][1]] * 4
    assert len(archive(since="2026-05-14", until="2026-05-14")["runs"]) == 4
    assert archive(since="2026-05-15")["stories"] == []


def test_a_full_page_of_hourly_runs_and_stories_takes_one_query_of_each(world, agency, cafe):
    account = agency.meta.nodes[CAFE]
    stories = [agency.meta.add_media(account, "STORY", hours_ago=0) for _ in range(4)]
    for _ in range(16):
        for each in stories:
            each.viewers += 1
        world.invoke("stories")
    archive = Archive(agency.runtime)
    for number in range(64):
        archive.end_run(CAFE, f"2026-05-14T00:00:00.000Z#{number}", 0, [])
    cafe("list_accounts")  # so that the grants are folded already
    queries = []

    def note(**_):
        queries.append(1)

    events = world.runtime("mcp").aws("dynamodb").meta.events
    events.register("before-send.dynamodb.Query", note)
    replies = [cafe("instagram_stories", account_id=CAFE, readings=x) for x in ("all", "latest")]
    events.unregister("before-send.dynamodb.Query", note)

    assert all(60 < len(reply["runs"]) < 80 for reply in replies)
    assert len(replies[1]["stories"]) == 5 and len(queries) == 4


def test_runs_with_long_errors_fit_their_pages(world, agency, cafe):
    for _ in range(4):
        story = agency.meta.add_media(agency.meta.nodes[CAFE], "STORY")
        agency.meta.faults[f"/{story.fields['id']}/insights"] = GraphError(4, "x" * 3800)
    world.invoke("stories")

    pages = cafe.pages("instagram_stories", account_id=CAFE)

    assert sum(len(story["readings"]) for page in pages for story in page["stories"]) == 5
    assert largest(pages) <= PAGE_BYTES


def test_a_fraction_in_a_filter_is_the_same_on_every_page(agency, cafe):
    agency.ga4.properties[CAFE_SITE].rows = 3
    above = {"filter": {"fieldName": "sessions", "numericFilter": {"value": {"doubleValue": 0.5}}}}
    arguments = {"property_id": CAFE_SITE, "dimensions": "city", "metric_filter": above, "limit": 1}

    pages = cafe.pages("ga4_report", **arguments)
    pages.append(cafe("ga4_report", cursor=pages[0]["next_cursor"]))

    assert [each["request"]["parameters"]["metricFilter"] for each in results(pages)] == [above] * 4
