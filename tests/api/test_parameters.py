"""Query parameters and headers, as people type them."""

import pytest

from sekisho.core.messages import Reply
from tests.support.accounts import bill
from tests.support.api import site_form


@pytest.mark.parametrize(
    ("path", "unknown"),
    [("/billing/usage?month=2026-04", "month"), ("/crawls?form=2026-04-01", "form")],
)
def test_a_parameter_that_the_route_lacks_is_refused_rather_than_giving_this_month(
    api, path, unknown
):
    problem = api.get(path, api.key()["api_key"], expect=422)

    assert [fault["field"] for fault in problem["errors"]] == [unknown]
    assert "from, " in problem["detail"]


def test_choices_and_ids_are_read_in_any_case(api, world):
    site, key = api.site(), api.key()
    bill(world.runtime("api"), site, [1], payer=key["api_key_id"])
    site_id, key_id = site["site_id"].upper(), key["api_key_id"].upper()

    for path in ("/sites?status=Active", "/api-keys?status=ACTIVE", "/crawls?charge_type=Billable"):
        assert len(api.get(path, api.operator)["items"]) == 1
    for token in (api.operator, site["owner_token"], key["api_key"]):
        assert len(api.get(f"/crawls?site_id={site_id}&api_key_id={key_id}+", token)["items"]) == 1
    assert api.get(f"/revenue/report?site_id={site_id}", api.operator)["total_crawls_billed"] == 1


@pytest.mark.parametrize(
    "path", ["/crawls", "/sites", "/api-keys", "/sites/{site_id}/webhook/deliveries"]
)
def test_a_cursor_pasted_into_a_url_as_it_is_gives_each_item_once(api, world, path):
    site, *_ = (api.site(f"{name}.example") for name in "abc")
    for _ in range(3):
        api.key(approved=False)
    world.web.hosts["hooks.example"] = lambda request: Reply(204)
    api.put("/sites/me/webhook", site["owner_token"], {"url": "hooks.example"})
    bill(world.runtime("api"), site, range(3))
    world.deliver("webhooks")
    path = path.format(**site)

    items, cursor = [], ""
    for _ in range(3):
        assert cursor.replace("-", "").replace("_", "").isalnum() or not cursor
        page = api.get(f"{path}?limit=1&cursor={cursor}", api.operator)
        items, cursor = items + page["items"], page["next_cursor"]

    assert (items, cursor) == (api.get(path, api.operator)["items"], None)


def test_a_cursor_that_no_page_gave_is_refused(api):
    assert "cursor" in api.get("/crawls?cursor=zz", api.operator, expect=422)["detail"]


def test_a_token_sent_without_bearer_is_refused_even_where_none_is_needed(api):
    reply = api.client.post("/v1/sites", json=site_form(), headers={"Authorization": api.operator})

    assert reply.status_code == 401
    assert "Bearer" in reply.json()["detail"]
