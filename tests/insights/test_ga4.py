import pytest

from sekisho.core.messages import Reply
from sekisho.insights.tools.pages import PAGE_BYTES
from tests.support.insights import CAFE_SITE, SALON_SITE

BY_CITY = {"property_id": CAFE_SITE, "dimensions": ["city"]}


def sign_ins(world):
    return sum(request.url.endswith("/token") for request in world.web.requests)


@pytest.mark.parametrize(("tool", "more"), [("ga4_report", {"limit": 5000}), ("ga4_realtime", {})])
def test_a_large_report_is_paged_to_fit_and_no_row_is_lost(agency, cafe, tool, more):
    agency.ga4.properties[CAFE_SITE].rows = 1500

    pages = cafe.pages(tool, **BY_CITY, **more)

    cities = [row["dimensionValues"][0]["value"] for p in pages for row in p.responses[0]["rows"]]
    assert cities == [f"city {number}" for number in range(1500)]
    assert len(pages) > 1 and max(len(page.text.encode()) for page in pages) <= PAGE_BYTES
    assert {page["time_zone"] for page in pages} == {"Asia/Tokyo"}


def test_sampling_and_threshold_notes_are_kept(agency, cafe):
    notes = {
        "samplingMetadatas": [{"samplesReadCount": "10", "samplingSpaceSize": "90"}],
        "subjectToThresholding": True,
        "dataLossFromOtherRow": True,
        "timeZone": "Europe/Paris",
    }
    agency.answer(":runReport", Reply.of_json(200, {"metadata": notes}), "ga4.test")

    reply = cafe("ga4_report", **BY_CITY)

    assert reply.responses == [{"metadata": notes}]
    assert reply["time_zone"] == "Europe/Paris" and reply["next_cursor"] is None


def test_each_bad_metric_gives_its_error_beside_the_others_values(cafe):
    reply = cafe(
        "ga4_report", **BY_CITY, metrics=["conversions", "activeUsers", "users", "sessions"]
    )

    assert [each["name"] for each in reply.responses[0]["metricHeaders"]] == [
        "activeUsers",
        "sessions",
    ]
    refused = [each["request"]["parameters"]["metrics"] for each in reply["results"][1:]]
    assert refused == [[{"name": "conversions"}], [{"name": "users"}]]


def test_a_good_metric_is_not_blamed_for_an_order_on_another(cafe):
    order = [{"metric": {"metricName": "sessions"}}]

    reply = cafe("ga4_report", **BY_CITY, metrics="sessions,activeUsers,users", order_bys=order)

    assert len(reply.responses[0]["metricHeaders"]) == 2 and len(reply.errors) == 1
    assert reply["results"][0]["request"]["parameters"]["orderBys"] == order


@pytest.mark.parametrize("tool", ["ga4_report", "ga4_realtime"])
def test_a_limit_is_the_size_of_each_page(agency, cafe, tool):
    agency.ga4.properties[CAFE_SITE].rows = 12

    pages = cafe.pages(tool, **BY_CITY, limit=5)

    assert [len(page.responses[0]["rows"]) for page in pages] == [5, 5, 2]


def test_a_bad_dimension_is_never_dropped_to_get_an_answer(cafe):
    reply = cafe(
        "ga4_report", property_id=CAFE_SITE, dimensions="nation", metrics="activeUsers,sessions"
    )

    assert reply.failed and len(reply.errors) == 1 and "nation" in reply.errors[0]["message"]


def test_realtime_refuses_a_dimension_that_only_reports_have(cafe):
    assert cafe("ga4_realtime", property_id=CAFE_SITE, dimensions="pagePath").failed


def test_metadata_is_paged_across_its_lists(agency, cafe):
    agency.ga4.properties[CAFE_SITE].custom_dimensions = 400

    bodies = [page.responses[0] for page in cafe.pages("ga4_metadata", property_id=CAFE_SITE)]
    (found,) = cafe("ga4_metadata", property_id=CAFE_SITE, contains="USERS").responses

    assert len(bodies) > 2
    assert [sum(len(body[name]) for body in bodies) for name in ("dimensions", "metrics")] == [
        407,
        7,
    ]
    assert [each["apiName"] for each in found["metrics"]] == ["activeUsers", "totalUsers"]


def test_metadata_is_fetched_once_for_all_its_pages_and_afresh_for_a_new_call(world, agency, cafe):
    def fetches():
        return sum(request.url.endswith("/metadata") for request in world.web.requests)

    agency.ga4.properties[CAFE_SITE].custom_dimensions = 400
    first, *later = cafe.pages("ga4_metadata", property_id=CAFE_SITE)
    assert later and fetches() == 1

    cafe("ga4_metadata", property_id=CAFE_SITE)
    assert fetches() == 2
    world.clock.sleep(301)
    cafe("ga4_metadata", cursor=first["next_cursor"])
    assert fetches() == 3


def test_a_later_page_of_metadata_is_never_another_propertys(agency, cafe, salon):
    agency.ga4.properties[CAFE_SITE].custom_dimensions = 400
    cursor = cafe("ga4_metadata", property_id=CAFE_SITE)["next_cursor"]
    salon("ga4_metadata", property_id=SALON_SITE)

    (body,) = cafe("ga4_metadata", cursor=cursor).responses

    assert body["name"] == f"properties/{CAFE_SITE}/metadata"


def test_dates_and_ids_as_people_write_them_ask_the_same_question(cafe):
    clean = cafe("ga4_report", property_id=CAFE_SITE, start_date="7daysAgo", end_date="2026-05-03")
    typed = cafe(
        "ga4_report",
        property_id=f" properties/{CAFE_SITE}",
        start_date="7DAYSAGO",
        end_date="２０２６年5月3日",
        dimension_filter=None,
        cursor="",
    )

    assert typed == clean and not clean.failed


def test_one_sign_in_lasts_until_it_expires_or_is_withdrawn(world, agency, cafe):
    def report():
        assert not cafe("ga4_report", **BY_CITY).failed
        return sign_ins(world)

    assert [report(), report()] == [1, 1]
    world.clock.sleep(3590)
    assert report() == 2
    agency.ga4.tokens.clear()
    assert report() == 3


def test_values_come_even_when_the_admin_api_is_off(agency, cafe):
    agency.answer(f"/properties/{CAFE_SITE}", Reply.of_json(403, {"error": {}}), "ga4.test")

    reply = cafe("ga4_realtime", **BY_CITY)

    assert reply.responses[0]["rows"] and reply["time_zone"] is None
    assert CAFE_SITE in [account["id"] for account in cafe("list_accounts")["accounts"]]
