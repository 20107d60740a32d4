import pytest

from sekisho.core.errors import Unavailable
from tests.support.api import site_form


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/nowhere", None, 404, "/v1/openapi.json lists"),
        ("DELETE", "/crawlers", None, 405, "/v1/openapi.json lists"),
        ("GET", "/billing/usage", None, 401, "Authorization: Bearer"),
        ("POST", "/sites", None, 422, "body: Field required"),
        ("POST", "/sites", {"domain": "a.example"}, 422, "owner_email: Field required"),
        ("POST", "/sites", b'{"domain": ', 400, "not valid JSON"),
        ("POST", "/sites", b"\xff\xfe\xfd", 400, "not valid JSON"),
        ("POST", "/sites", b'{"plan": NaN}', 400, "NaN is not a number"),
        ("POST", "/sites", b'{"\\ud800": 1, "plan": "\\ud800"}', 422, "unicode"),
        ("POST", "/sites", b'{"pricing_overrides": {"\\ud800": "\\ud800"}}', 422, "unicode"),
        ("POST", "/api-keys", b'{"expected_monthly_crawls": 1e999999999}', 422, "ordinary size"),
        ("POST", "/api-keys", {"expected_monthly_crawls": "many"}, 422, "be a whole number"),
        ("POST", "/api-keys", {"crawler_models": []}, 422, "at least one entry"),
        ("POST", "/sites", b"[" * 200_000, 400, "64 levels"),
        ("POST", "/sites", b" " * 300_000, 413, "262,144 bytes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_is_a_problem_document_that_names_its_cause(
    api, method, path, body, status, cause
):
    reply = api.send(method, path, None, body)

    assert (reply.status_code, reply.headers["Content-Type"]) == (
        status,
        "application/problem+json",
    )
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(("failure", "status"), [(Unavailable, 503), (RuntimeError, 500)])
def test_our_own_failure_is_logged_and_counted_but_not_described(api, world, failure, status):
    class Broken:
        def __getattr__(self, name):
            raise failure("arn:aws:private")

    world.clients["dynamodb"] = Broken()

    assert "private" not in str(api.post("/sites", None, site_form(), expect=status))
    assert "arn:aws:private" in world.telemetry.lines[0]["traceback"]
    assert world.telemetry.total("ApiFailures") == 1


def test_json_is_read_as_curl_and_windows_send_it(api):
    body = '\ufeff{"domain": "例え.example", "owner_email": "a@b.example", "plan": "無料"}'
    form = {"Content-Type": "application/x-www-form-urlencoded"}

    reply = api.client.post("/v1/sites", content=body.encode(), headers=form)

    assert (reply.json()["domain"], reply.json()["plan"]) == ("xn--r8jz45g.example", "無料")
    assert reply.headers["Cache-Control"] == "no-store"
