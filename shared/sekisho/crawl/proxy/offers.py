"""Cloudflare's price headers, in yen."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from sekisho.core.money import to_yen
from sekisho.crawl.proxy.refusals import Refusal

EXACT, MAXIMUM = PRICE_HEADERS = ("crawler-exact-price", "crawler-max-price")

_PRICE = re.compile(r"\s*([A-Za-z]{3})\s*([0-9]{1,15}(?:\.[0-9]{1,18})?)\s*")


class Offer(NamedTuple):
    exact: bool
    currency: str
    amount: Decimal

    def covers(self, price_micro_yen: int) -> bool:
        price = to_yen(price_micro_yen)
        enough = self.amount == price if self.exact else self.amount >= price
        return enough and self.currency == "JPY"

    def declined(self, price_micro_yen: int) -> Refusal:
        error = "InvalidCrawlerExactPrice" if self.exact else "InvalidCrawlerMaxPrice"
        return quote(price_micro_yen, "The offer does not meet the price, in yen.", error)


def read_offer(headers: Mapping[str, str]) -> Offer | None:
    """Raises `Refusal`."""
    sent = [name for name in PRICE_HEADERS if name in headers]
    if not sent:
        return None
    if len(sent) > 1:
        raise Refusal(400, f"Send {EXACT} or {MAXIMUM}, not both.", error="ConflictingPriceHeaders")
    if not (match := _PRICE.fullmatch(headers[sent[0]])):
        raise Refusal(400, f"Write {sent[0]} like JPY 1.2.", error="InvalidCrawlerPriceValue")
    return Offer(sent[0] == EXACT, match[1].upper(), Decimal(match[2]))


def quote(price_micro_yen: int, detail: str, error: str) -> Refusal:
    refusal = Refusal(402, detail, error=error)
    refusal.headers["crawler-price"] = price_text(price_micro_yen)
    refusal.members["price_jpy"] = to_yen(price_micro_yen)
    return refusal


def price_text(micro_yen: int) -> str:
    return f"JPY {to_yen(micro_yen)}"
