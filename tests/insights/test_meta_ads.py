import pytest

from sekisho.insights.tools.pages import PAGE_BYTES
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import CAFE_ADS, SALON_ADS

APRIL = {"account_id": CAFE_ADS, "since": "2026-04-01", "until": "2026-04-30"}


def rows_in(pages):
    return [
        row for page in pages for response in page.responses for row in response.get("data", [])
    ]


def test_levels_and_breakdowns_give_every_row_once_as_strings(cafe):
    asked = {"level": "ad", "breakdowns": ["age", "gender"], "time_increment": 1, "limit": 1000}
    pages = cafe.pages("meta_ads_insights", **APRIL, **asked)

    rows = rows_in(pages)
    assert (
        len(rows)
        == len({(r["ad_id"], r["date_start"], r["age"], r["gender"]) for r in rows})
        == 540
    )
    assert all(isinstance(row["spend"], str) for row in rows)
    assert len(pages) > 2 and max(len(page.text.encode()) for page in pages) <= PAGE_BYTES
    assert {page["time_zone"] for page in pages} == {"Asia/Tokyo"}


@pytest.mark.parametrize(
    ("asked", "spans"),
    [
        ({"date_preset": "last_month"}, [("2026-04-01", "2026-04-30")]),
        (
            {"since": "2026-03-20", "until": "2026-04-10", "time_increment": "Monthly"},
            [("2026-03-20", "2026-03-31"), ("2026-04-01", "2026-04-10")],
        ),
    ],
)
def test_a_preset_and_an_increment_decide_the_days_of_each_row(cafe, asked, spans):
    rows = rows_in([cafe("meta_ads_insights", account_id=CAFE_ADS, **asked)])

    assert [(row["date_start"], row["date_stop"]) for row in rows] == spans


def test_the_limit_may_change_between_pages(agency, cafe):
    agency.meta.nodes[CAFE_ADS].size = 300
    first = cafe("meta_ads_insights", **APRIL, level="ad", limit=300)
    pages = [first]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(cafe("meta_ads_insights", account_id=CAFE_ADS, cursor=cursor, limit=70))

    assert [row["ad_id"] for row in rows_in(pages)] == [str(1200 + n) for n in range(300)]


def test_a_bad_field_gives_its_error_beside_the_others_values(cafe):
    fields = ["spend", "relevance_score", "clicks"]
    first, second = cafe.pages("meta_ads_insights", **APRIL, level="ad", fields=fields, limit=2)

    assert first["results"][1]["request"]["parameters"]["fields"] == "relevance_score"
    assert first.kinds == ["invalid_request"] and not first.failed and not second.errors
    assert all({"spend", "clicks"} <= row.keys() for row in rows_in([first, second]))


def test_a_range_beyond_metas_history_is_metas_error_told_once(cafe):
    reply = cafe("meta_ads_insights", **APRIL | {"since": "2020-01-01"})

    assert reply.failed and [error["source_error"]["code"] for error in reply.errors] == [3018]


def test_a_report_that_is_too_large_can_be_run_async(agency, cafe):
    agency.meta.nodes[CAFE_ADS].size = 170
    asked = APRIL | {"level": "ad", "time_increment": "1", "fields": ["ad_id"], "limit": 1000}
    refusal = cafe("meta_ads_insights", **asked)
    assert refusal.kinds == ["too_much_data"] and "run_async" in refusal.errors[0]["advice"]

    begun, running, *ready = cafe.pages("meta_ads_insights", **asked, run_async=True)

    assert running.responses[0]["async_status"] == "Job Running"
    assert len(rows_in(ready)) == 5100
    again = cafe("meta_ads_insights", account_id=CAFE_ADS, report_run_id=begun["report_run_id"])
    assert rows_in([again]) == rows_in(ready)[:100]


def test_a_failed_report_run_is_an_error_and_ends_the_polling(agency, cafe):
    run = cafe("meta_ads_insights", **APRIL, run_async=True)["report_run_id"]
    agency.meta.nodes[run].ends_as = "Job Failed"

    *_, last = cafe.pages("meta_ads_insights", account_id=CAFE_ADS, report_run_id=run)

    assert last.failed and last.errors[0]["source_error"]["async_status"] == "Job Failed"


def test_another_accounts_report_run_is_refused(cafe, salon):
    run = salon("meta_ads_insights", account_id=SALON_ADS, run_async=True)["report_run_id"]

    assert cafe("meta_ads_insights", account_id=CAFE_ADS, report_run_id=run).kinds == [
        "not_granted"
    ]


def test_values_come_even_when_the_time_zone_cannot_be_read(agency, cafe):
    agency.meta.faults[f"/{CAFE_ADS}"] = GraphError(2, "Service temporarily unavailable")

    reply = cafe("meta_ads_insights", **APRIL)

    assert rows_in([reply]) and reply["time_zone"] is None and "unknown" in reply["time_zone_note"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"since": "2026-04-01"},
        APRIL | {"date_preset": "last_7d"},
        APRIL | {"since": "2026-05-01"},
        {"report_run_id": "5", "level": "ad"},
        {"fields": ["campaign{insights}"]},
        {"time_increment": 91},
    ],
)
def test_arguments_that_would_be_ignored_or_misread_are_refused(world, cafe, arguments):
    reply = cafe("meta_ads_insights", **{"account_id": CAFE_ADS} | arguments)

    assert reply.kinds == ["invalid_arguments"] and not world.web.requests
