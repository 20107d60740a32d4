"""What a publisher can do with their webhook."""

from datetime import date

from sekisho.core.errors import Conflict
from sekisho.core.ids import new_id
from sekisho.core.runtime import Runtime
from sekisho.crawl.announcing import BilledCrawl, Notice, notify
from sekisho.crawl.onboarding.addresses import parse_webhook_url
from sekisho.crawl.records import Page
from sekisho.crawl.sites import Site
from sekisho.crawl.webhooks.deliveries import LOG_START, TEST, Delivery, delivery_of, place_in_log
from sekisho.crawl.webhooks.endpoints import Endpoint, Endpoints
from sekisho.crawl.webhooks.outbox import Outbox
from sekisho.crawl.webhooks.sender import Sender


class Webhook:
    def __init__(self, runtime: Runtime, site: Site) -> None:
        self._endpoints = Endpoints(runtime)
        self._outbox = Outbox(runtime, site.id)
        self._sender = Sender(runtime)
        self._site = site
        self._runtime = runtime

    def endpoint(self) -> Endpoint | None:
        return self._endpoints.find(self._site.id)

    def point_at(self, typed_url: str) -> tuple[Endpoint, str]:
        """The endpoint and its secret."""
        allow_loopback = self._runtime.settings.flag("ALLOW_LOOPBACK")
        url = parse_webhook_url(typed_url, allow_loopback=allow_loopback)
        endpoint = self._endpoints.point_at(self._site, url)
        return endpoint, self._sender.secret(endpoint.salt)

    def rotate_secret(self) -> tuple[Endpoint, str]:
        endpoint = self._endpoints.rotate(self._site.id)
        return endpoint, self._sender.secret(endpoint.salt)

    def remove(self) -> None:
        self._endpoints.remove(self._site.id)

    def log(self, *, cursor: str = "", limit: int = 50) -> Page[Delivery]:
        return self._outbox.log(cursor=cursor, limit=limit)

    def send_test(self) -> Delivery:
        """One attempt, now, under an event name that no receiver will book as revenue."""
        if not self._site.holds_domain:  # or anyone could have us post to any address
            raise Conflict("prove the domain before sending a test")
        endpoint, clock = self._endpoints.get(self._site.id), self._runtime.clock
        sample = BilledCrawl(new_id("crw_test"), clock.now(), "openai_gpt", "/", 0, 0)
        delivery = delivery_of(TEST, sample, self._site.id, self._site.domain, clock.now())
        tried = delivery.after(self._sender.attempt(endpoint, delivery), clock, final=True)
        self._outbox.add_tried(tried)
        return tried

    def replay(self, delivery_id: str) -> Delivery:
        """Send it again, with the same id and body, and retry it as if it were new."""
        old = self._outbox.get(delivery_id)
        self._check_enabled()
        if not self._outbox.move(old, new := old.restarted(self._runtime.clock.now())):
            raise Conflict("the delivery was being sent at that moment; look at the log again")
        notify(self._runtime, Notice(self._site.id))
        return new

    def replay_failed(self, since: date | None = None) -> None:
        """Have the worker replay each failed event in the log, or those from `since` on."""
        self._check_enabled()
        start = place_in_log(self._runtime.calendar.midnight(since)) if since else LOG_START
        notify(self._runtime, Notice(self._site.id, replay_from=start))

    def _check_enabled(self) -> None:
        if not self._endpoints.get(self._site.id).enabled:
            raise Conflict("the webhook is disabled; set its URL again first")
