"""Cursors: a call's arguments and its place, signed for one tenant and one tool."""

import base64
import hmac
import zlib
from typing import NamedTuple

from sekisho.core import jsontext
from sekisho.core.errors import Invalid
from sekisho.insights.sources.exchange import Json

_SIGNATURE_LENGTH = 32


class Cursor(NamedTuple):
    arguments: Json
    place: Json


def seal(cursor: Cursor, key: str, tool: str) -> str:
    packed = base64.urlsafe_b64encode(zlib.compress(jsontext.dumps(cursor))).decode().rstrip("=")
    return _signature(packed, key, tool) + packed


def unseal(text: str, key: str, tool: str) -> Cursor:
    """Nothing is unpacked until the signature has shown that we wrote it."""
    signature, packed = text[:_SIGNATURE_LENGTH], text[_SIGNATURE_LENGTH:]
    if not text.isascii() or not hmac.compare_digest(signature, _signature(packed, key, tool)):
        raise Invalid(
            f"this cursor did not come from {tool} at this URL; pass next_cursor back unchanged, "
            "or start again without it"
        )
    return Cursor(*jsontext.loads(zlib.decompress(base64.urlsafe_b64decode(packed + "=="))))


def _signature(packed: str, key: str, tool: str) -> str:
    signed = hmac.digest(key.encode(), f"{tool} {packed}".encode(), "sha256")
    return signed.hex()[:_SIGNATURE_LENGTH]
