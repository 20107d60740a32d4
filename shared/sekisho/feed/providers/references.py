"""The pages an answer cites, each once."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from sekisho.feed.providers.answers import Reference

MAX_REFERENCES = 500
_LONGEST_URL = 4096
_LONGEST_TITLE = 500
_MARKERS = re.compile(r"\[((?:web:)?[0-9]{1,4}(?:, ?(?:web:)?[0-9]{1,4}){0,20})\]")


def marker_numbers(text: str) -> list[int]:
    """The numbers in markers such as [7], [web:7] and [7, 8], in order."""
    return [int(number) for number in re.findall("[0-9]+", " ".join(_MARKERS.findall(text)))]


def distinct(cited: Iterable[Reference]) -> tuple[Reference, ...]:
    """In order of first citation. A reference with no real title gets its host's name."""
    pages: dict[str, Reference] = {}
    for reference in cited:
        if len(pages) == MAX_REFERENCES:
            break
        if not (host := _host(reference.url.strip())):
            continue
        url = _untracked(re.sub(r"[\x00-\x20\x7f]", _escaped, reference.url.strip()))
        title = " ".join(reference.title.split())[:_LONGEST_TITLE]
        page = url.partition("#")[0].rstrip("/")
        first = pages.setdefault(page, Reference(url, host, reference.number))
        if first.title == host and title and not title.isdigit():  # xAI's title is the marker
            pages[page] = Reference(first.url, title, first.number)
    return tuple(pages.values())


def _host(url: str) -> str:
    """Empty unless `url` is a web address, so that no `javascript:` link reaches a partner."""
    try:
        parts = urlsplit(url[:_LONGEST_URL])
    except ValueError:
        return ""
    usable = len(url) <= _LONGEST_URL and url.lower().startswith(("http://", "https://"))
    return (parts.hostname or "").removeprefix("www.") if usable else ""


def _escaped(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"


def _untracked(url: str) -> str:
    """Without `utm_` parameters, and otherwise exactly as it was."""
    address, hash_mark, fragment = url.partition("#")
    page, _, query = address.partition("?")
    kept = "&".join(pair for pair in query.split("&") if not pair.startswith("utm_"))
    return f"{page}{'?' if kept else ''}{kept}{hash_mark}{fragment}"
