"""The kinds of value in forms and reports, for the API and the dashboard alike."""

import re
import unicodedata
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
)

from sekisho.core.errors import Invalid
from sekisho.core.money import parse_yen, to_yen

MAX_PRICE_YEN = 100_000

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
_GROUPED = re.compile(r"[0-9]{1,3}(,[0-9]{3})+")


class Form(BaseModel):
    """A misspelt field is refused: ignoring it could leave a site open or a key uncapped."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def folded(text: str) -> str:
    """One spelling, whatever the letter case, the width of the characters or the spaces around."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def _folded_if_text(value: Any) -> Any:
    return folded(value) if isinstance(value, str) else value


def _label(text: str) -> str:
    label = " ".join(text.split())
    if not label or not label.isprintable():
        raise Invalid("this needs to be one line of visible text")
    return label


def _crawler_name(text: str) -> str:
    name = folded(text).replace(" ", "_")
    if not _NAME.fullmatch(name):
        raise Invalid(f"{text[:40]!r} is not a crawler's name; write it like openai_gpt")
    return name


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, Decimal) and abs(value.adjusted()) > 18):
        raise Invalid("this needs to be a whole number of ordinary size")
    text = _folded_if_text(value)
    return text.replace(",", "") if isinstance(text, str) and _GROUPED.fullmatch(text) else text


def _amount(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | Decimal):
        raise Invalid("this needs to be an amount of yen, like 1200 or 1.5")
    if (micro_yen := parse_yen(value)) < 0:
        raise Invalid("an amount cannot be negative")
    return micro_yen


def _price(value: object) -> int:
    if to_yen(micro_yen := _amount(value)) > MAX_PRICE_YEN:
        raise Invalid(f"a crawl can cost {MAX_PRICE_YEN:,} yen at most")
    return micro_yen


def _typed_yen(most: int) -> WithJsonSchema:
    number = {"type": "number", "minimum": 0, "maximum": most}
    return WithJsonSchema({"anyOf": [number, {"type": "string"}], "examples": [2]})


AnyCase = BeforeValidator(_folded_if_text)

Label = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_label)]
CrawlerName = Annotated[
    str, Field(max_length=100, examples=["openai_gpt"]), AfterValidator(_crawler_name)
]
Count = Annotated[int, Field(ge=0, le=10**12), BeforeValidator(_whole_number)]
Rate = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_whole_number)]

# Typed in yen, and held in micro-yen from then on.
TypedAmount = Annotated[int, PlainValidator(_amount), _typed_yen(10**12)]
TypedPrice = Annotated[int, PlainValidator(_price), _typed_yen(MAX_PRICE_YEN)]

Yen = Annotated[Decimal, WithJsonSchema({"type": "number"})]
