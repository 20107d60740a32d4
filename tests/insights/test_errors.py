import json
import logging

import pytest

from sekisho.core.jsontext import MAX_VALUES
from sekisho.core.messages import Reply
from sekisho.core.outbound import MAX_REPLY_BYTES
from sekisho.sandbox.samples.graph_rules import GraphError
from tests.support.insights import CAFE, CAFE_SITE, EVERYTHING, every_call


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (GraphError(190, "Session has expired", 463), "token_expired"),
        (GraphError(4, "Application request limit reached"), "throttled"),
        (GraphError(80002, "Too many calls to this Instagram account"), "throttled"),
        (GraphError(10, "Application does not have permission"), "permission_missing"),
        (GraphError(200, "Requires instagram_basic"), "permission_missing"),
        (GraphError(10, "Not enough viewers for the media"), "not_enough_data"),
        (GraphError(1, "Please reduce the amount of data"), "too_much_data"),
        (GraphError(2, "Service temporarily unavailable"), "source_unavailable"),
    ],
)
def test_metas_errors_are_told_apart_and_kept_whole(agency, cafe, error, kind):
    agency.meta.faults[f"/{CAFE}/media"] = error

    reply = cafe("instagram_media", account_id=CAFE)

    assert reply.failed and reply.kinds == [kind]
    assert reply.errors[0]["source_error"] == error.error and reply.errors[0]["advice"]


def test_a_very_long_error_keeps_its_kind_and_says_that_it_was_cut(agency, cafe):
    agency.meta.faults[f"/{CAFE}/media"] = GraphError(190, "Session has expired" + "。" * 50_000)

    reply = cafe("instagram_media", account_id=CAFE)

    assert reply.kinds == ["token_expired"] and len(reply.text.encode()) < 5000
    assert "Session has expired" in reply.errors[0]["message"]
    assert "too long to show" in reply.errors[0]["message"]


def test_a_throttle_says_how_long_to_wait_and_is_not_asked_again(world, agency, cafe):
    usage = {"X-Business-Use-Case-Usage": '{"1": [{"estimated_time_to_regain_access": 19}]}'}
    agency.answer("/insights", Reply.of_json(400, {"error": {"code": 80002}}, usage))

    assert cafe("instagram_account_insights", account_id=CAFE).errors[0]["retry_after_s"] == 1140
    assert len(world.web.requests) == 1


@pytest.mark.parametrize(
    ("path_end", "status", "error", "kind"),
    [
        (":runReport", 429, {"status": "RESOURCE_EXHAUSTED"}, "throttled"),
        (":runReport", 403, {"status": "PERMISSION_DENIED"}, "permission_missing"),
        (":runReport", 503, {"status": "UNAVAILABLE"}, "source_unavailable"),
        ("/token", 400, "invalid_grant", "token_expired"),
    ],
)
def test_googles_errors_are_told_apart(agency, cafe, path_end, status, error, kind):
    agency.answer(path_end, Reply.of_json(status, {"error": error}), "ga4.test")

    assert cafe("ga4_report", property_id=CAFE_SITE).kinds == [kind]


@pytest.mark.parametrize(
    "body", [b"<html>", b"[]", b'{"data": 5}', b"[" * 100_000, b"\xff"], ids=len
)
def test_a_garbled_reply_is_the_sources_fault(agency, cafe, body):
    agency.answer("/media", Reply(200, body=body))

    assert cafe("instagram_media", account_id=CAFE).kinds == ["source_unavailable"]


@pytest.mark.parametrize("bulk", ["x" * MAX_REPLY_BYTES, [0] * MAX_VALUES], ids=["bytes", "values"])
def test_a_reply_past_our_limits_asks_for_less_and_not_for_patience(agency, cafe, bulk):
    agency.answer("/media", Reply.of_json(200, {"data": [{"caption": bulk}]}))

    assert cafe("instagram_media", account_id=CAFE).kinds == ["too_much_data"]


def test_a_slow_source_is_reported_before_the_gateway_gives_up(world, agency, cafe):
    agency.answer("/insights", lambda _: world.clock.sleep(60) or Reply(200))
    began = world.clock.time()

    reply = cafe("instagram_account_insights", account_id=CAFE, since="2026-01-01")

    assert set(reply.kinds) == {"source_unavailable"} and world.clock.time() - began < 29


def test_a_new_credential_takes_effect_on_the_next_call(agency, cafe):
    assert not cafe("instagram_media", account_id=CAFE).failed
    agency.meta.app_secret = "another-app-secret"
    assert cafe("instagram_media", account_id=CAFE).kinds == ["not_configured"]

    agency.store_credentials()

    assert not cafe("instagram_media", account_id=CAFE).failed


def test_a_missing_credential_says_what_to_do(agency, cafe):
    agency.runtime.vault.delete("insights/ga4")

    (error,) = cafe("ga4_report", property_id=CAFE_SITE).errors

    assert error["kind"] == "not_configured" and "sekisho insights source" in error["advice"]


@pytest.mark.parametrize("status", [None, 200, 400, 500])
def test_no_secret_reaches_a_reply_a_log_or_the_archive(world, agency, caplog, status):
    tenant = agency.tenant("agency", EVERYTHING)

    def echo(request):
        known = agency.meta.app_secret if "meta.test" in request.url else ""
        heard = f"{request.url} {request.headers} {request.body} {known}"
        said = (
            {"data": [{"id": "7", "note": heard}]}
            if status == 200
            else {"error": {"message": heard}}
        )
        return Reply.of_json(status, said)

    if status:
        for path_end in ("/insights", "/media", "/debug_token"):
            agency.answer(path_end, echo)
        agency.answer("Report", echo, "ga4.test")
    with caplog.at_level(logging.INFO):
        seen = [json.dumps(world.invoke("stories"))]
        seen += [tenant(tool, **given).text for tool, given in every_call(agency.meta).items()]

    text = " ".join([*seen, caplog.text, repr(world.telemetry.lines)])
    proof = world.web.requests[0].url.partition("appsecret_proof=")[2]
    secrets = [agency.meta.token, agency.meta.app_secret, proof, tenant.key, *agency.ga4.tokens]
    assert [secret for secret in secrets if secret in text] == []
    assert ("REDACTED" in text) == bool(status)
