import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sekisho.core.aws import paged
from sekisho.core.messages import Reply
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import CAFE, SALON

HOUR_S = 3600


class Death(BaseException):
    pass


def die(_request):
    raise Death


@pytest.fixture
def story(agency):
    return agency.meta.nodes[CAFE].media[1]


def archive(tenant, account=CAFE, **arguments):
    return tenant("instagram_stories", account_id=account, **arguments)


def statuses(reply):
    return [run["status"] for run in reply["runs"]]


def stored_files(agency):
    bucket = agency.runtime.bucket("STORIES_BUCKET")
    listed = paged(agency.runtime.aws("s3"), "list_objects_v2", "Contents", Bucket=bucket.name)
    return {each["Key"]: bucket.get(each["Key"]) for each in listed}


def test_a_story_outlives_its_day_with_its_fields_readings_and_file(world, agency, cafe, story):
    world.invoke("stories")
    world.clock.sleep(HOUR_S)
    story.viewers += 50
    world.invoke("stories")
    world.clock.sleep(24 * HOUR_S)
    assert world.invoke("stories")["stories"] == 0

    reply = archive(cafe)

    (saved,) = reply["stories"]
    views = [
        each["results"][0]["response"]["data"][0]["values"][0]["value"]
        for each in saved["readings"]
    ]
    assert views == [views[1] + 50, views[1]]
    assert saved["fields"]["caption"] == story.fields["caption"]
    assert saved["story_id"].encode() in stored_files(agency)[saved["files"]["media"]["key"]]
    assert statuses(reply) == ["succeeded"] * 3
    assert world.telemetry.total("StoryRunSucceeded") == 3 and not world.telemetry.total(
        "StoryFailures"
    )


def test_a_reading_has_the_link_clicks_and_reposts_that_vanish_with_the_story(world, cafe):
    world.invoke("stories")

    results = archive(cafe)["stories"][0]["readings"][0]["results"]

    names = {row["name"] for result in results for row in result["response"]["data"]}
    assert {"link_clicks", "reposts", "navigation", "profile_activity"} <= names


def test_a_rerun_duplicates_nothing(world, agency, cafe):
    first = world.invoke("stories")
    world.clock.sleep(60)
    second = world.invoke("stories")

    assert (first["new_readings"], first["new_files"]) == (2, 2)
    assert (second["stories"], second["new_readings"], second["new_files"]) == (2, 0, 0)
    ((reading,),) = [each["readings"] for each in archive(cafe)["stories"]]
    assert reading["last_read_at"] > reading["read_at"]
    downloads = [request for request in world.web.requests if "/cdn/" in request.url]
    assert len(downloads) == 2 and not downloads[0].header("Authorization")


def test_runs_that_overlap_duplicate_nothing(world, agency, cafe):
    world.threads = ThreadPoolExecutor
    world.cold_start("stories")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(world.invoke, ["stories"] * 4))

    reply = archive(cafe)
    assert [len(each["readings"]) for each in reply["stories"]] == [1]
    assert statuses(reply) == ["succeeded"] * 4 and len(stored_files(agency)) == 2


def test_one_accounts_failure_is_recorded_and_stops_no_other(world, agency, cafe, salon):
    agency.meta.faults[f"/{CAFE}/stories"] = GraphError(10, "Application does not have permission")

    summary = world.invoke("stories")

    assert summary["failed_accounts"] == [CAFE]
    assert summary["causes"] == ["listing stories: (#10) Application does not have permission"]
    (run,) = archive(cafe)["runs"]
    assert run["status"] == "failed" and run["errors"][0]["kind"] == "permission_missing"
    assert statuses(archive(salon, SALON)) == ["succeeded"] and archive(salon, SALON)["stories"]
    assert world.telemetry.total("StoryFailures") == 1 and not world.telemetry.total(
        "StoryRunSucceeded"
    )


@pytest.mark.parametrize("path_end", ["/accounts", "/stories", ".jpg", "/insights"])
def test_a_run_that_died_shows_as_unfinished_and_the_next_makes_it_good(
    world, agency, cafe, salon, path_end
):
    agency.answer(path_end, die)
    with pytest.raises(Death):
        world.invoke("stories")
    assert statuses(archive(cafe)) == statuses(archive(salon, SALON)) == ["unfinished"]

    world.web.hosts["meta.test"] = agency.meta
    world.clock.sleep(HOUR_S)
    world.invoke("stories")

    reply = archive(cafe)
    assert statuses(reply) == ["succeeded", "unfinished"]
    assert [(len(each["readings"]), len(each["files"])) for each in reply["stories"]] == [(1, 1)]


@pytest.mark.parametrize(("status", "cause"), [(403, "HTTP 403"), (200, "empty")])
def test_a_failed_download_keeps_the_reading_and_is_tried_again(world, agency, cafe, status, cause):
    agency.answer(".jpg", Reply(status))
    world.invoke("stories")
    reply = archive(cafe)
    assert cause in reply["runs"][0]["errors"][0]["message"]
    assert reply["stories"][0]["readings"] and not reply["stories"][0]["files"]

    world.web.hosts["meta.test"] = agency.meta
    assert world.invoke("stories")["new_files"] == 2


def test_a_redirected_file_is_followed_and_never_stored_as_a_page(world, agency, cafe):
    agency.answer(".jpg", Reply(302, {"Location": "/elsewhere"}))
    agency.answer("/elsewhere", Reply(200, {"Content-Type": "text/html"}, b"<script>"))

    world.invoke("stories")

    file = archive(cafe)["stories"][0]["files"]["media"]
    assert (file["content_type"], file["bytes"]) == ("application/octet-stream", 8)


def test_few_viewers_and_a_withheld_video_are_kept_as_they_are_and_fail_no_run(world, cafe, story):
    story.viewers = 3
    story.fields["thumbnail_url"] = story.fields.pop("media_url")

    assert [world.invoke("stories")["new_files"] for _ in range(2)] == [2, 0]

    reply = archive(cafe)
    (saved,) = reply["stories"]
    assert statuses(reply) == ["succeeded"] * 2 and list(saved["files"]) == ["thumbnail"]
    assert {each["error"]["kind"] for each in saved["readings"][0]["results"]} == {
        "not_enough_data"
    }


def test_throttled_insights_fail_the_run_but_the_story_is_saved(world, agency, cafe, story):
    agency.meta.faults[f"/{story.fields['id']}/insights"] = GraphError(80002, "Too many calls")

    world.invoke("stories")

    reply = archive(cafe)
    assert reply["runs"][0]["errors"][0]["kind"] == "throttled" and reply["stories"][0]["files"]


def test_a_storage_failure_is_recorded_without_the_stacks_details(world, cafe):
    world.settings["STORIES_BUCKET"] = "not-this-stacks"

    world.invoke("stories")

    assert archive(cafe)["runs"][0]["errors"][0]["message"] == "storage failed: NoSuchBucket"


def test_a_passing_fault_is_tried_again(world, agency):
    replies = [Reply(502)]
    agency.answer("/stories", lambda request: replies.pop() if replies else agency.meta(request))

    assert world.invoke("stories")["failed_accounts"] == []


def test_known_and_granted_accounts_are_visited_when_they_cannot_be_listed(world, agency):
    world.invoke("stories")
    agency.meta.add_media(agency.meta.add_instagram("555", "unlisted"), "STORY")
    agency.grant("third", ["instagram:555"])
    agency.meta.faults["/me/accounts"] = GraphError(200, "Requires pages_show_list")

    summary = world.invoke("stories")

    assert (summary["stories"], summary["failed_accounts"]) == (3, [])
    assert summary["causes"][0].startswith("listing the accounts: ")
    assert world.telemetry.total("StoryFailures") == 1


def test_runs_out_of_time_say_so_and_do_not_all_miss_the_same_account(world, agency, cafe, salon):
    def slow(request):
        world.clock.sleep(20)
        return agency.meta(request)

    for account in [CAFE, SALON] * 14:
        agency.meta.add_media(agency.meta.nodes[account], "STORY")
    world.web.hosts["meta.test"] = slow

    for _ in range(6):
        began = world.clock.time()
        world.invoke("stories")
        assert world.clock.time() - began < 900

    for tenant, account in ((cafe, CAFE), (salon, SALON)):
        pages = tenant.pages("instagram_stories", account_id=account)
        runs = [run for page in pages for run in page["runs"]]
        missed = [run for run in runs if not run["stories_seen"]]
        assert 0 < len(missed) < len(runs)
        assert all("time ran out" in run["errors"][0]["message"] for run in missed)


def test_a_story_that_ends_while_it_is_being_read_fails_no_run(world, agency, cafe, story):
    world.invoke("stories")

    def gone(request):
        if agency.meta.nodes.pop(story.fields["id"], None):
            agency.meta.nodes[CAFE].media.remove(story)
        return agency.meta(request)

    agency.answer(f"/{story.fields['id']}/insights", gone)

    assert world.invoke("stories")["failed_accounts"] == []
    ((reading,),) = [each["readings"] for each in archive(cafe)["stories"]]
    assert reading["results"][0]["response"]


def test_a_live_story_whose_insights_are_refused_fails_its_run(world, agency, story):
    agency.meta.faults[f"/{story.fields['id']}/insights"] = GraphError(10, "No permission")

    assert world.invoke("stories")["failed_accounts"] == [CAFE]


def test_accounts_listed_before_the_list_breaks_off_are_visited(world, agency):
    first = {
        "data": [{"instagram_business_account": {"id": CAFE}}],
        "paging": {"next": "https://meta.test/v27.0/me/accounts?after=1"},
    }
    agency.answer(
        "/accounts", lambda asked: Reply(500) if "after" in asked.url else Reply.of_json(200, first)
    )

    summary = world.invoke("stories")

    assert summary["stories"] == 1 and summary["causes"][0].startswith("listing the accounts: ")


def test_a_stack_without_meta_stays_quiet(world):
    assert world.invoke("stories")["accounts"] == 0
    assert world.telemetry.total("StoryRunSucceeded") == 1 and not world.telemetry.total(
        "StoryFailures"
    )


def test_recorded_stories_are_archived_value_for_value(world, agency, cafe, recorded):
    listed, reading = (
        (recorded / "insights" / f"{name}.json").read_bytes()
        for name in ("ig_stories_last_page", "ig_story_navigation_breakdown")
    )
    agency.answer("/stories", Reply(200, body=listed))
    agency.answer("/insights", Reply(200, body=reading))

    world.invoke("stories")

    saved = archive(cafe)["stories"]
    assert [each["fields"] for each in saved] == json.loads(listed)["data"]
    assert saved[0]["readings"][0]["results"][1]["response"] == json.loads(reading)
