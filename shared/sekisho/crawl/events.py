"""The billing event: what the proxy logs and queues, and the ledger entry that it becomes."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

import msgspec

from sekisho.core.errors import Invalid
from sekisho.core.money import parse_yen
from sekisho.crawl.crawlers import CrawlerType
from sekisho.crawl.pricing import Tariff
from sekisho.ledger.entries import Entry, Source, Terms

EVENT_TYPE = "crawl_billed"

Count = Annotated[int, msgspec.Meta(ge=0)]


class Charge(StrEnum):
    FREE = "free"
    BILLABLE = "billable"


class BillingEvent(msgspec.Struct, frozen=True, kw_only=True):
    """Without `publisher_share_jpy`, the share is the one in force when the event is posted."""

    event_type: Literal["crawl_billed"] = "crawl_billed"
    crawl_id: str
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    api_key_id: str
    site_id: str
    url_path: str
    crawler_model: str
    crawler_type: CrawlerType
    status_code: int
    response_bytes: Count
    estimated_tokens: Count
    charge_type: Charge
    unit_price_jpy: Decimal
    publisher_share_jpy: Decimal | None = None
    request_id: str | None = None


def entry_from(text: str, tariff: Tariff) -> Entry:
    """The entry for an event in JSON. Raises `Invalid`."""
    try:
        event = msgspec.json.decode(text, type=BillingEvent)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"not a billing event: {error}") from None
    free = event.charge_type is Charge.FREE
    price = 0 if free else parse_yen(event.unit_price_jpy)
    if price < 0:
        raise Invalid("a crawl's price cannot be negative")
    stated = event.publisher_share_jpy
    return Entry(
        id=event.crawl_id,
        at=event.timestamp,
        terms=Terms(
            source=Source.CRAWL,
            payer=event.api_key_id,
            payee=event.site_id,
            item=event.crawler_model,
            variant=event.crawler_type.value,
            free=free,
            price_micro_yen=price,
            share_micro_yen=tariff.share_of(price) if stated is None else parse_yen(stated),
        ),
        measures={"bytes": event.response_bytes, "tokens": event.estimated_tokens},
        detail={
            "url_path": event.url_path,
            "status_code": event.status_code,
            "request_id": event.request_id or "",
        },
    )
