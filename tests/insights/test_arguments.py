import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.core.errors import Invalid
from sekisho.insights.scopes import parse_scope, parse_scopes
from sekisho.insights.tools.catalog import TOOLS
from sekisho.insights.tools.cursors import Cursor, seal, unseal
from tests.support.insights import CAFE, CAFE_ADS, CAFE_SCOPES, CAFE_SITE, every_call, tool_call

LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=12)
VALUES = st.recursive(
    LEAVES,
    lambda x: st.lists(x, max_size=3) | st.dictionaries(st.text(max_size=5), x, max_size=3),
    max_leaves=6,
)
FIELDS = st.dictionaries(st.text(max_size=8), VALUES, max_size=4)
BY_AD = {"account_id": CAFE_ADS, "level": "ad", "limit": 1}


def test_every_tool_says_that_it_only_fetches_and_is_read_only(cafe):
    listed = json.loads(cafe.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})["body"])

    assert len(listed["result"]["tools"]) == 9
    for tool in listed["result"]["tools"]:
        assert (
            "no totals, ratios, period comparisons, summaries or model calls" in tool["description"]
        )
        assert tool["annotations"]["readOnlyHint"]
        assert tool["inputSchema"]["additionalProperties"] is False
        assert "anyOf" not in json.dumps(tool["inputSchema"])


def test_a_misspelt_argument_is_refused_by_every_tool(world, agency, cafe):
    for tool, arguments in every_call(agency.meta).items():
        (error,) = cafe(tool, **arguments, cursr=None).errors
        assert "'cursr'; did you mean cursor?" in error["message"]
    assert not world.web.requests


@pytest.mark.parametrize("empty", [None, "", [], {}])
def test_an_empty_value_is_the_same_as_leaving_the_argument_out(agency, cafe, empty):
    for tool, least in every_call(agency.meta).items():
        filled = dict.fromkeys(TOOLS[tool].arguments.model_fields, empty) | least
        reply = cafe(tool, **filled)
        assert not reply.failed and reply == cafe(tool, **least)


def test_scopes_as_people_type_them_are_the_same_scopes():
    typed = ["GA4: properties/3,", "meta-ads:2,instagram:１", "ga4:3"]

    assert parse_scopes(typed) == ["ga4:3", "meta_ads:act_2", "instagram:1"]


@pytest.mark.parametrize(
    ("scope", "hint"), [("ga4:G-ABC123", "measurement id"), ("instagram:@cafe", "not its name")]
)
def test_a_wrong_kind_of_id_is_told_what_its_source_takes(scope, hint):
    with pytest.raises(Invalid, match=hint):
        parse_scope(scope)


def test_a_cursor_remembers_its_arguments_and_refuses_others(cafe):
    cursor = cafe("meta_ads_insights", **BY_AD)["next_cursor"]

    short = cafe("meta_ads_insights", account_id=CAFE_ADS, cursor=cursor)
    changed = cafe("meta_ads_insights", **BY_AD | {"level": "campaign"}, cursor=cursor)

    assert short == cafe("meta_ads_insights", **BY_AD, cursor=cursor)
    assert short.responses[0]["data"][0]["ad_id"] == "1201"
    assert "another level" in changed.errors[0]["message"]


def test_a_cursor_serves_one_tenant_one_tool_and_only_while_the_grant_lasts(agency, cafe):
    cursor = cafe("meta_ads_insights", **BY_AD)["next_cursor"]
    twin = agency.tenant("twin", CAFE_SCOPES)

    assert twin("meta_ads_insights", **BY_AD, cursor=cursor).kinds == ["invalid_arguments"]
    assert cafe("instagram_media", account_id=CAFE, cursor=cursor).kinds == ["invalid_arguments"]
    agency.grants.revoke("cafe", ["meta_ads:*"])
    assert cafe("meta_ads_insights", cursor=cursor).kinds == ["not_granted"]


@given(FIELDS, FIELDS, st.data())
def test_a_cursor_opens_as_it_was_sealed_and_after_no_edit(arguments, place, data):
    sealed = seal(Cursor(arguments, place), "key", "tool")
    start = data.draw(st.integers(0, len(sealed)))
    edited = (
        sealed[:start]
        + data.draw(st.text(max_size=3))
        + sealed[start + data.draw(st.integers(0, 3)) :]
    )

    assert unseal(sealed, "key", "tool") == (arguments, place)
    if edited != sealed:
        with pytest.raises(Invalid):
            unseal(edited, "key", "tool")


def test_a_forged_cursor_is_refused_before_it_is_unpacked():
    forged = seal(Cursor({"filler": "0" * 20_000_000}, {}), "another key", "tool")

    tracemalloc.start()
    with pytest.raises(Invalid):
        unseal(forged, "key", "tool")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 1_000_000


def test_oversized_and_deeply_nested_input_is_refused(world, cafe):
    def nested(depth):
        call = json.dumps(tool_call("ga4_report", {"property_id": CAFE_SITE, "metric_filter": "X"}))
        return cafe.post(call.replace('"X"', '{"a":' * depth + "1" + "}" * depth))

    assert "nested more than" in nested(100)["body"]
    assert nested(30_000)["statusCode"] == 400
    assert "longer than" in cafe("ga4_report", property_id="1" * 20_000).errors[0]["message"]
    assert cafe("list_accounts", cursor="A" * 200_000).kinds == ["invalid_arguments"]
    assert cafe.post(tool_call("list_accounts", {"cursor": "A" * 300_000}))["statusCode"] == 413
    assert not world.web.requests


@pytest.mark.capped
def test_no_value_of_any_argument_breaks_the_server(world, agency, cafe):
    least = every_call(agency.meta)
    odd = st.sampled_from(
        ["2999-12-31", "2000-01-01", "0", 1.5, 10**30, "\x00", [""], [[]], [{}], {}]
    )
    targets = [(tool, name) for tool in TOOLS for name in TOOLS[tool].arguments.model_fields]

    @settings(max_examples=400)
    @given(st.sampled_from(targets), odd | VALUES)
    def check(target, value):
        tool, name = target
        assert "server_fault" not in cafe(tool, **least[tool] | {name: value}).kinds, (
            world.telemetry.lines
        )

    check()


@given(st.sampled_from(["", "instagram:", "meta_ads:act_", "ga4:"]), st.text(max_size=30))
def test_a_scope_is_refused_or_has_one_spelling_that_is_safe_in_a_path(start, rest):
    try:
        scope = parse_scope(start + rest)
    except Invalid:
        return
    assert parse_scope(str(scope)) == scope
    assert set(scope.account.removeprefix("act_")) <= set("0123456789*")
