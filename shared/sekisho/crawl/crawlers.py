"""The AI crawlers that announce themselves, from `crawlers.csv`."""

import csv
import re
from enum import StrEnum
from pathlib import Path

import msgspec


class CrawlerType(StrEnum):
    LEARNING = "learning"
    SEARCH = "search"
    INFERENCE = "inference"


class Crawler(msgspec.Struct, frozen=True):
    """`token` is its name in a User-Agent."""

    token: str
    company: str
    model: str
    type: CrawlerType


CRAWLERS = msgspec.convert(
    list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text("utf-8-sig").splitlines())),
    tuple[Crawler, ...],
)

_BY_TOKEN = {crawler.token.lower(): crawler for crawler in CRAWLERS}
_WORD = re.compile(r"[a-z0-9_-]+")  # the edge function splits a User-Agent in the same way


def recognise(user_agent: str) -> Crawler | None:
    """The first crawler whose token is a whole word of the User-Agent, in any letter case."""
    words = _WORD.findall(user_agent.lower())
    return next((_BY_TOKEN[word] for word in words if word in _BY_TOKEN), None)
