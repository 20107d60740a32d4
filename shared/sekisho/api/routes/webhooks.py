"""A site's webhook and its delivery log."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field

from sekisho.api.access import OwnSite
from sekisho.api.parameters import Cursor, Limit
from sekisho.api.routing import AppRuntime, api_router
from sekisho.api.views import DeliveryView, Listing, delivery_view
from sekisho.core.calendar import parse_day
from sekisho.crawl.fields import Form
from sekisho.crawl.onboarding.forms import UrlForm
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.webhooks.controls import Webhook
from sekisho.crawl.webhooks.endpoints import Endpoints

router = api_router("Webhooks")


class WebhookView(BaseModel):
    url: str
    enabled: bool


class WebhookWithSecret(WebhookView):
    secret: str


class Replay(Form):
    since: Annotated[str, Field(examples=["2026-05-31"])] = ""


class ReplayStarted(BaseModel):
    since: date | None


@router.put("/sites/{site_id}/webhook")
def set_webhook(runtime: AppRuntime, site: OwnSite, form: UrlForm) -> WebhookWithSecret:
    """Setting it again keeps the secret, and enables a webhook that a 410 disabled."""
    endpoint, secret = Webhook(runtime, site).point_at(form.url)
    return WebhookWithSecret(url=endpoint.url, enabled=endpoint.enabled, secret=secret)


@router.get("/sites/{site_id}/webhook")
def read_webhook(runtime: AppRuntime, site: OwnSite) -> WebhookView:
    endpoint = Endpoints(runtime).get(site.id)
    return WebhookView(url=endpoint.url, enabled=endpoint.enabled)


@router.delete("/sites/{site_id}/webhook", status_code=204)
def remove_webhook(runtime: AppRuntime, site: OwnSite) -> None:
    Webhook(runtime, site).remove()


@router.post("/sites/{site_id}/webhook/rotate")
def rotate_webhook_secret(runtime: AppRuntime, site: OwnSite) -> WebhookWithSecret:
    """For 24 hours `webhook-signature` also carries a signature by the old secret."""
    endpoint, secret = Webhook(runtime, site).rotate_secret()
    return WebhookWithSecret(url=endpoint.url, enabled=endpoint.enabled, secret=secret)


@router.post("/sites/{site_id}/webhook/test")
def send_test_event(runtime: AppRuntime, site: OwnSite) -> DeliveryView:
    keep_pace(runtime, Pace.CALLS, site.id)
    return delivery_view(Webhook(runtime, site).send_test())


@router.get("/sites/{site_id}/webhook/deliveries")
def list_deliveries(
    runtime: AppRuntime, site: OwnSite, cursor: Cursor = "", limit: Limit = 50
) -> Listing[DeliveryView]:
    page = Webhook(runtime, site).log(cursor=cursor, limit=limit)
    return Listing(items=[delivery_view(each) for each in page.items], next_cursor=page.cursor)


@router.post("/sites/{site_id}/webhook/replay", status_code=202)
def replay_failed_deliveries(
    runtime: AppRuntime, site: OwnSite, form: Replay | None = None
) -> ReplayStarted:
    """Every failed event in the log, or those of crawls from the day `since` on."""
    keep_pace(runtime, Pace.CALLS, site.id)
    since = parse_day(form.since) if form and form.since else None
    Webhook(runtime, site).replay_failed(since)
    return ReplayStarted(since=since)


@router.post("/sites/{site_id}/webhook/deliveries/{delivery_id}/replay", status_code=202)
def replay_delivery(runtime: AppRuntime, site: OwnSite, delivery_id: str) -> DeliveryView:
    return delivery_view(Webhook(runtime, site).replay(delivery_id))
