"""HTTP requests and replies as plain values. Headers keep their order, case and repeats."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeAlias

from sekisho.core import jsontext

HeaderList: TypeAlias = list[tuple[str, str]]
Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]

JSON_TYPE = ("Content-Type", "application/json")
_AUTHORITY = re.compile(r"^[^/]*//[^/?#]*")
_LONGEST_WAIT_S = 7 * 86_400


class Message:
    """Header text is Latin-1, which maps each byte on the wire to one character and back."""

    headers: HeaderList
    body: bytes

    def header(self, name: str) -> str:
        """The first value, or "" if there is none."""
        wanted = name.lower()
        return next((value for each, value in self.headers if each.lower() == wanted), "")

    def json(self) -> Any:
        """Raises `Invalid`."""
        return jsontext.loads(self.body)


@dataclass(repr=False)  # a request holds secrets
class Request(Message):
    """The URL's path and query go on the wire exactly as they are written here."""

    method: str
    url: str
    headers: HeaderList
    body: bytes
    peer: str = "127.0.0.1"  # the client's address, for a request that a sandbox server received

    def __init__(self, method: str, url: str, headers: Headers = (), body: bytes = b"") -> None:
        self.method, self.url, self.headers, self.body = method, url, _listed(headers), body

    @classmethod
    def of_json(cls, method: str, url: str, value: object, headers: Headers = ()) -> "Request":
        return cls(method, url, [JSON_TYPE, *_listed(headers)], jsontext.dumps(value))

    @property
    def target(self) -> str:
        """The path and query."""
        return _AUTHORITY.sub("", self.url, count=1)


@dataclass
class Reply(Message):
    status: int
    headers: HeaderList
    body: bytes

    def __init__(self, status: int, headers: Headers = (), body: bytes = b"") -> None:
        self.status, self.headers, self.body = status, _listed(headers), body

    @classmethod
    def of_json(cls, status: int, value: object, headers: Headers = ()) -> "Reply":
        return cls(status, [JSON_TYPE, *_listed(headers)], jsontext.dumps(value))

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def retry_after_s(self, now: float) -> float | None:
        """The wait that `Retry-After` asks for, as seconds or as a date."""
        text = self.header("Retry-After").strip()
        try:
            seconds = (
                float(text) if text[:1].isdigit() else parsedate_to_datetime(text).timestamp() - now
            )
        except (ValueError, OverflowError):
            return None
        return min(max(seconds, 0), _LONGEST_WAIT_S)


def _listed(headers: Headers) -> HeaderList:
    return list(headers.items() if isinstance(headers, Mapping) else headers)
