"""A partner, as its file describes it."""

import ipaddress
import re
import unicodedata
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Self
from urllib.parse import urlsplit

import msgspec
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from sekisho.core.errors import Invalid
from sekisho.core.money import parse_yen, to_yen
from sekisho.feed.protocol import Protocol, Section, lower
from sekisho.feed.providers.routes import Platform, Route

MAX_FEE_YEN = 100_000
LONGEST_ASK_S = 240


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL such as https://tasks.example.com/v1")
    if not (url.isascii() and url.isprintable()) or set(url) & set(" ?#") or "@" in parts.netloc:
        raise ValueError("must be ASCII, with no spaces, user name, query or fragment")
    if parts.scheme == "http" and not _is_loopback(parts.hostname):
        raise ValueError("must be https, since a secret is sent to it")
    return url.rstrip("/")


def _fee(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | Decimal):
        raise ValueError("must be an amount of yen, such as 2.5")
    fee_jpy = to_yen(parse_yen(value))
    if not 0 <= fee_jpy <= MAX_FEE_YEN:
        raise ValueError(f"must be from 0 to {MAX_FEE_YEN:,} yen")
    return str(fee_jpy)


def check_secret(secret: str) -> str:
    if not re.fullmatch(r"[!-~]*", secret):
        raise Invalid("a key or token is ASCII without spaces; leave out any word such as Bearer")
    return secret


def model_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


BaseUrl = Annotated[str, AfterValidator(check_base_url)]
Fee = Annotated[str, PlainValidator(_fee)]
Secret = Annotated[str, Field(repr=False, max_length=4096), AfterValidator(check_secret)]


class ModelRoute(Section):
    """A `Route` as it is written. What is left out takes the route's own default."""

    platform: Annotated[Platform, BeforeValidator(lower)]
    model: str
    api_key: Secret = ""
    base_url: BaseUrl | None = None
    web_search: bool | None = None
    max_output_tokens: int | None = None
    max_searches: int | None = None
    aws_region: str | None = None
    interactions: bool | None = None
    price: dict[str, Decimal] | None = None

    @cached_property
    def route(self) -> Route:
        written = self.model_dump(include=set(ModelRoute.model_fields), exclude_none=True)
        return msgspec.convert(written, Route)

    @model_validator(mode="after")
    def _is_a_route(self) -> Self:
        try:
            _ = self.route
        except msgspec.ValidationError as error:
            raise ValueError(str(error).replace("`$.", "`")) from None
        return self


class Model(ModelRoute):
    fee_jpy: Fee | None = None
    timeout_s: int = Field(default=150, ge=2, le=LONGEST_ASK_S)
    fallback: ModelRoute | None = None

    @property
    def routes(self) -> list[Route]:
        return [each.route for each in (self, self.fallback) if each]


class Partner(Section):
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,62}$"), BeforeValidator(lower)]
    billing_name: str = Field(default="", max_length=200)
    gateway_url: BaseUrl
    gateway_token: Annotated[Secret, Field(min_length=1)]
    gateway_qps: float = Field(default=5, ge=0.1, le=1000)
    fee_jpy: Fee
    max_backlog: int = Field(default=1000, ge=1, le=4000)
    cache_hours: int = Field(default=0, ge=0, le=168)
    card: bool = False
    models: dict[str, Model] = Field(min_length=1, max_length=100)
    protocol: Protocol = Protocol()

    @field_validator("models")
    @classmethod
    def _named_once(cls, models: dict[str, Model]) -> dict[str, Model]:
        by_key = {model_key(name): model for name, model in models.items()}
        if len(by_key) < len(models):
            raise ValueError("has names that differ only in letter case or spaces")
        return by_key

    @property
    def platforms(self) -> set[Platform]:
        return {model.platform for model in self.models.values()}

    def fee_micro_yen(self, model: Model) -> int:
        return parse_yen(model.fee_jpy or self.fee_jpy)


def account_of(partner: str) -> str:
    """The partner's account in the ledger."""
    return f"partner:{partner}"
