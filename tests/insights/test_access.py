import itertools
import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sekisho.core.errors import NotFound
from sekisho.core.items import key_of
from sekisho.core.writes import Delete, Update
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import (
    CAFE,
    CAFE_ADS,
    CAFE_SCOPES,
    CAFE_SITE,
    EVERYTHING,
    SALON,
    SALON_ADS,
    SALON_SCOPES,
    SALON_SITE,
    Reply,
    every_call,
    http_event,
    post_of,
    tool_call,
)

LIST = tool_call("list_accounts", {})
NAMES = (f"tenant-{number}" for number in itertools.count())


def seen_by(tenant):
    pages = tenant.pages("list_accounts")
    return {f"{each['source']}:{each['id']}" for page in pages for each in page["accounts"]}


def test_a_new_tenant_sees_nothing_and_no_source_is_asked(world, agency):
    tenant = agency.tenant("new")

    replies = {tool: tenant(tool, **given) for tool, given in every_call(agency.meta).items()}

    assert replies.pop("list_accounts")["accounts"] == []
    assert all(reply.kinds == ["not_granted"] for reply in replies.values())
    assert not world.web.requests


def test_entries_with_one_name_fold_together_and_a_revocation_is_immediate(agency):
    tenant = agency.tenant("Cafe", [f"instagram:{CAFE}"])
    agency.grant(" ＣＡＦＥ ", [f"META_ADS: {CAFE_ADS[4:]}", f"ga4:properties/{CAFE_SITE}"])
    assert seen_by(tenant) == set(CAFE_SCOPES)

    agency.grants.revoke("cafe", [f"instagram:{CAFE}"])

    assert tenant("instagram_media", account_id=CAFE).kinds == ["not_granted"]
    assert seen_by(tenant) == set(CAFE_SCOPES[1:])


def test_a_revocation_under_a_misspelt_name_is_an_error(agency, cafe):
    with pytest.raises(NotFound, match="caffe"):
        agency.grants.revoke("caffe", CAFE_SCOPES)


def test_the_agency_sees_every_account_across_pages(agency):
    for number in range(450):
        agency.meta.add_ad_account(f"act_{7000 + number}", "client")

    assert len(seen_by(agency.tenant("agency", EVERYTHING))) == 456


def test_one_sources_failure_leaves_the_others_listed(agency):
    agency.meta.faults["/me/adaccounts"] = GraphError(200, "Requires ads_read")

    reply = agency.tenant("agency", EVERYTHING)("list_accounts")

    assert len(reply["accounts"]) == 4
    assert [(e["source"], e["error"]["kind"]) for e in reply["errors"]] == [
        ("meta_ads", "permission_missing")
    ]


def test_a_replaced_url_stops_working_and_the_new_one_keeps_the_grants(agency, cafe):
    assert cafe.post(LIST)["statusCode"] == 200

    replaced = agency.tenant("cafe")

    assert cafe.post(LIST)["statusCode"] == 404
    assert seen_by(replaced) == set(CAFE_SCOPES)
    assert replaced.key[25:] not in repr(list(agency.runtime.table("GRANTS_TABLE").scan()))


@pytest.mark.parametrize(
    ("path", "authorization", "status"),
    [
        ("/t/{key}/mcp/", "", 200),
        ("/mcp", "Bearer {key}", 200),
        ("/t/mcp", "bearer https://api.test/t/{key}/mcp", 200),
        ("/mcp", "", 404),
        ("/mcp", "Bearer {wrong}", 404),
        ("/t/{wrong}/mcp", "", 404),
        ("/t/{wrong}/mcp", "Bearer {key}", 404),
        ("/t/{key}/mcp/.well-known/oauth-protected-resource", "", 404),
    ],
)
def test_the_key_works_in_the_path_or_as_a_bearer_token(world, cafe, path, authorization, status):
    keys = {"key": cafe.key, "wrong": cafe.key[:25] + "0" * 48}
    event = http_event(path.format(**keys), LIST, {"authorization": authorization.format(**keys)})

    assert world.invoke("mcp", event)["statusCode"] == status


@pytest.mark.parametrize("damage", ["garbled", "deleted", "newer", "table gone"])
def test_unreadable_grants_mean_no_access(world, agency, cafe, damage):
    agency.grants.revoke("cafe", CAFE_SCOPES)
    table = agency.runtime.table("GRANTS_TABLE")
    last = key_of(next(table.query(f"entries#{cafe.key[:24]}", descending=True)))
    if damage == "garbled":
        table.write(Update(last, set={"scopes": ["instagram"]}))
    elif damage == "deleted":
        table.write(Delete(last))
    elif damage == "newer":
        table.write(Update(last, set={"change": "suspend"}))
    else:
        world.settings["GRANTS_TABLE"] = "no-such-table"

    assert cafe.post(tool_call("instagram_media", {"account_id": CAFE}))["statusCode"] == 503
    assert not world.web.requests and world.telemetry.total("McpFaults") == 1


def test_a_wildcard_for_instagram_reaches_no_other_kind_of_object(agency, salon):
    tenant = agency.tenant("social", ["instagram:*"])
    agency.grants.revoke("social", [f"instagram:{SALON}"])
    run = salon.pages("meta_ads_insights", account_id=SALON_ADS, run_async=True)[0]["report_run_id"]

    assert not tenant("instagram_account_insights", account_id=CAFE).failed
    for other in (SALON, post_of(agency.meta, SALON), run):
        reply = tenant("instagram_account_insights", account_id=other, metrics=["reach"])
        assert reply.kinds == ["not_granted"]


SCOPES = st.sampled_from(CAFE_SCOPES + SALON_SCOPES + EVERYTHING)
CHANGES = st.lists(st.tuples(st.integers(0, 1), st.booleans(), SCOPES), min_size=2, max_size=7)


def expected(changes, who):
    """The plain rule, worked out apart from the code: the last entry that covers an account."""
    allowed = set()
    for tenant, granted, scope in changes:
        covered = {
            each for each in CAFE_SCOPES + SALON_SCOPES if each.startswith(scope.rstrip("*"))
        }
        if tenant == who:
            allowed = allowed | covered if granted else allowed - covered
    return allowed


@pytest.mark.capped
def test_no_grants_revocations_or_arguments_show_a_tenant_anothers_data(world, agency):
    world.invoke("stories")
    owner = agency.tenant("agency", EVERYTHING)
    belongings = {scope: {scope.partition(":")[2]} for scope in CAFE_SCOPES + SALON_SCOPES}
    for account in (CAFE, SALON):
        belongings[f"instagram:{account}"] |= {
            m.fields["id"] for m in agency.meta.nodes[account].media
        }
    cursors, runs = [], []
    for account in (CAFE_ADS, SALON_ADS):
        begun, *_ = owner.pages("meta_ads_insights", account_id=account, run_async=True)
        belongings[f"meta_ads:{account}"].add(begun["report_run_id"])
        cursors.append(begun["next_cursor"])
        runs.append(begun["report_run_id"])
    ids = st.sampled_from(sorted(set().union(*belongings.values())))
    steering = st.builds(
        str.format, st.sampled_from(["{0}/../{1}", "{0}?ids={1}", "0{0}", "{0},{1}"]), ids, ids
    )
    anything = st.one_of(ids, steering).map(str)  # one branch, so that right ids stay common
    instagram = st.sampled_from([CAFE, SALON]) | anything
    media = st.sampled_from([post_of(agency.meta, account) for account in (CAFE, SALON)])
    ads = st.sampled_from([CAFE_ADS, SALON_ADS]) | anything
    calls = st.one_of(
        st.tuples(
            st.sampled_from(["instagram_account_insights", "instagram_media", "instagram_stories"]),
            st.fixed_dictionaries({"account_id": instagram}),
        ),
        st.tuples(
            st.just("instagram_media_insights"),
            st.fixed_dictionaries({"account_id": instagram, "media_id": media | anything}),
        ),
        st.tuples(
            st.just("meta_ads_insights"),
            st.fixed_dictionaries(
                {"account_id": ads},
                optional={"report_run_id": anything, "cursor": st.sampled_from(cursors)},
            ),
        ),
        st.tuples(
            st.sampled_from(["ga4_report", "ga4_realtime", "ga4_metadata"]),
            st.fixed_dictionaries(
                {"property_id": st.sampled_from([CAFE_SITE, SALON_SITE]) | anything}
            ),
        ),
    )
    # The likeliest leak, one account's id with another's object, is too rare to leave to chance.
    crossed = [
        ("instagram_media_insights", {"account_id": account, "media_id": post_of(agency.meta, of)})
        for account, of in itertools.product((CAFE, SALON), repeat=2)
    ] + [
        ("meta_ads_insights", {"account_id": account, "report_run_id": run})
        for account, run in itertools.product((CAFE_ADS, SALON_ADS), runs)
    ]
    served = []

    @settings(max_examples=40, phases=[Phase.generate])
    @given(CHANGES, st.lists(calls, min_size=12, max_size=12))
    def check(changes, asked):
        names = [next(NAMES), next(NAMES)]
        tenants = [agency.tenant(name) for name in names]
        for who, granted, scope in changes:
            (agency.grant if granted else agency.grants.revoke)(names[who], [scope])
            tenants[who].post(LIST)  # so that the server has an older fold in memory
        for who, tenant in enumerate(tenants):
            allowed = expected(changes, who)
            assert seen_by(tenant) == allowed
            hidden = {x for scope in belongings.keys() - allowed for x in belongings[scope]}
            for tool, arguments in asked + crossed:
                reply = Reply(tenant.post(tool_call(tool, arguments)))
                if not reply.failed:
                    served.append(tool)
                    assert not [x for x in hidden if x in json.dumps(reply)], (tool, arguments)

    check()
    assert len(set(served)) == 8
