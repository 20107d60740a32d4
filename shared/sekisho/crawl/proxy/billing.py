"""What follows a sale: the event that is logged and queued, and the headers that tell of it."""

from functools import cached_property, partial

from sekisho.core.ids import new_id
from sekisho.core.messages import HeaderList
from sekisho.core.money import to_yen
from sekisho.core.queue import Queue
from sekisho.core.runtime import Runtime
from sekisho.crawl.events import BillingEvent, Charge
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.proxy.offers import price_text
from sekisho.crawl.proxy.origin import Page
from sekisho.crawl.proxy.reservations import Reservation, Reservations
from sekisho.crawl.proxy.visit import Visit

BYTES_PER_TOKEN = 4
_LOGGED_PATH_CHARS = 2048
_LOGGED_ID_CHARS = 128


class Billing:
    def __init__(
        self, runtime: Runtime, reservations: Reservations, after_reply: AfterReply
    ) -> None:
        self._runtime, self._reservations, self._after_reply = runtime, reservations, after_reply

    def charge(self, visit: Visit, site_id: str, page: Page, reserved: Reservation) -> HeaderList:
        sale = reserved.sale
        event = BillingEvent(
            crawl_id=sale.crawl_id,
            timestamp=sale.at,
            api_key_id=sale.key_id,
            site_id=site_id,
            url_path=visit.path[:_LOGGED_PATH_CHARS],
            crawler_model=sale.model,
            crawler_type=sale.kind,
            status_code=page.status,
            response_bytes=page.size,
            estimated_tokens=page.size // BYTES_PER_TOKEN,
            charge_type=Charge.BILLABLE if sale.price_micro_yen else Charge.FREE,
            unit_price_jpy=to_yen(sale.price_micro_yen),
            publisher_share_jpy=to_yen(sale.share_micro_yen),
            request_id=visit.request_id[:_LOGGED_ID_CHARS] or None,
        )
        self._runtime.telemetry.write_line(event)  # what reconcile finds if we die before sending
        self._after_reply.do(partial(self._reservations.keep, reserved))
        self._after_reply.do(lambda: self._queue.send([event]))
        charged = ("crawler-charged", price_text(sale.price_micro_yen))
        return [*_metering_headers(sale.crawl_id, event.charge_type.value), charged]

    @cached_property
    def _queue(self) -> Queue:
        """Made after the first reply, so that a cold start does not wait for the client."""
        return self._runtime.queue("BILLING_QUEUE")


def not_charged() -> HeaderList:
    # Never the id of a sale: a repeat of this request may yet be charged under that one.
    return _metering_headers(new_id("crw"), "none")


def _metering_headers(crawl_id: str, charge: str) -> HeaderList:
    return [("x-hackii-crawl-id", crawl_id), ("x-hackii-charge-status", charge)]
