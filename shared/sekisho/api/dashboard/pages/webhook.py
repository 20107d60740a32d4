"""A site's webhook and its delivery log."""

from fastapi import APIRouter, Response

from sekisho.api.dashboard.guards import OwnSite, Visiting
from sekisho.api.parameters import Cursor
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.webhooks.controls import Webhook
from sekisho.crawl.webhooks.deliveries import DeliveryStatus

router = APIRouter(prefix="/sites/{site_id}/webhook")

_PAGE = 25


@router.get("")
def webhook(visit: Visiting, site: OwnSite, cursor: Cursor = "") -> Response:
    own = Webhook(visit.runtime, site)
    log = own.log(cursor=cursor, limit=_PAGE)
    return visit.page("webhook", site=site, endpoint=own.endpoint(), log=log)


@router.post("/save")
def save_webhook(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(webhook, site)
    own = Webhook(visit.runtime, site)
    earlier = own.endpoint()
    _, secret = own.point_at(visit.form.get("url", ""))
    if earlier:
        return visit.done("saved")
    return visit.page("secret", site=site, kind="webhook", secret=secret, onward=visit.here)


@router.post("/rotate")
def rotate_secret(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(webhook, site)
    _, secret = Webhook(visit.runtime, site).rotate_secret()
    return visit.page("secret", site=site, kind="webhook", secret=secret, onward=visit.here)


@router.post("/test")
def send_test(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(webhook, site)
    keep_pace(visit.runtime, Pace.CALLS, site.id)
    delivered = Webhook(visit.runtime, site).send_test().status is DeliveryStatus.DELIVERED
    return visit.done("test-delivered" if delivered else "test-failed", cursor=None)


@router.post("/replay")
def replay(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(webhook, site)
    Webhook(visit.runtime, site).replay(visit.form.get("delivery_id", ""))
    return visit.done("replayed")


@router.post("/replay-failed")
def replay_failed(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(webhook, site)
    keep_pace(visit.runtime, Pace.CALLS, site.id)
    Webhook(visit.runtime, site).replay_failed()
    return visit.done("replaying")


@router.post("/remove")
def remove_webhook(visit: Visiting, site: OwnSite) -> Response:
    Webhook(visit.runtime, site).remove()
    return visit.done("removed")
