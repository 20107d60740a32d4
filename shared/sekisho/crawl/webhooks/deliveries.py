"""An event on its way to a publisher, and what each attempt makes of it. No I/O."""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from sekisho.core import jsontext
from sekisho.core.clock import Clock, stamp
from sekisho.core.ids import digest
from sekisho.core.money import to_yen
from sekisho.crawl.announcing import BilledCrawl

BILLED = "crawl.billed"
TEST = "webhook.test"
LOG_START = "msg_"
RETRIED_FOR = timedelta(days=3)

_FIRST_WAIT_S = 10
_LONGEST_WAIT_S = 6 * 3600
_ATTEMPTS_LOGGED = 5


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Attempt(Struct, frozen=True):
    """`status_code` is None if there was no reply, and `error` then says why."""

    at: datetime
    status_code: int | None = None
    error: str = ""
    timed_out: bool = False
    retry_after_s: int = 0

    @property
    def succeeded(self) -> bool:
        return self.status_code is not None and 200 <= self.status_code < 300

    @property
    def gone(self) -> bool:
        return self.status_code == 410


class Delivery(Struct, frozen=True, kw_only=True):
    """`id` is the same on every attempt and replay, and sorts by the time of the event."""

    id: str
    site_id: str
    event: str
    body: str
    status: DeliveryStatus = DeliveryStatus.PENDING
    due_at: datetime | None
    give_up_at: datetime
    failures: int = 0
    attempt_count: int = 0
    last_attempts: tuple[Attempt, ...] = ()

    def after(self, attempt: Attempt, clock: Clock, *, final: bool = False) -> "Delivery":
        logged = replace(
            self,
            attempt_count=self.attempt_count + 1,
            last_attempts=(*self.last_attempts, attempt)[-_ATTEMPTS_LOGGED:],
        )
        if attempt.succeeded:
            return replace(logged, status=DeliveryStatus.DELIVERED, due_at=None)
        if final or attempt.gone or attempt.at >= self.give_up_at:
            return replace(logged, status=DeliveryStatus.FAILED, due_at=None)
        wait_s = max(
            clock.backoff(self.failures, _FIRST_WAIT_S, _LONGEST_WAIT_S),
            min(attempt.retry_after_s, _LONGEST_WAIT_S),
        )
        due_at = clock.now() + timedelta(seconds=wait_s)
        return replace(logged, failures=self.failures + 1, due_at=due_at)

    def is_due(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now

    def restarted(self, now: datetime) -> "Delivery":
        return replace(
            self,
            status=DeliveryStatus.PENDING,
            due_at=now,
            give_up_at=now + RETRIED_FOR,
            failures=0,
        )


def place_in_log(at: datetime) -> str:
    """How the ids of that instant's events begin."""
    return f"{LOG_START}{round(at.timestamp() * 1000):012x}"


def delivery_of(
    event: str, crawl: BilledCrawl, site_id: str, domain: str, now: datetime
) -> Delivery:
    payload = {
        "event": event,
        "timestamp": stamp(crawl.at),
        "data": {
            "crawl_id": crawl.id,
            "crawler_model": crawl.crawler_model,
            "url": f"https://{domain}{crawl.url_path}",
            "charge_jpy": to_yen(crawl.charge_micro_yen),
            "your_share_jpy": to_yen(crawl.share_micro_yen),
        },
    }
    return Delivery(
        id=place_in_log(crawl.at) + digest(crawl.id)[:20],
        site_id=site_id,
        event=event,
        body=jsontext.dumps(payload).decode(),
        due_at=now,
        give_up_at=now + RETRIED_FOR,
    )
