"""Templates, the files that they refer to, and the headers that confine them."""

from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastapi import Request, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sekisho.api.dashboard.words import Words
from sekisho.api.parameters import cursor_for
from sekisho.core.calendar import add_months, first_day, last_day
from sekisho.core.errors import NotFound
from sekisho.core.ids import digest
from sekisho.core.money import to_yen

PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "Strict-Transport-Security": "max-age=31536000",
    "X-Content-Type-Options": "nosniff",
}

_FOLDER = Path(__file__).parent
_MEDIA_TYPES = {
    "style.css": "text/css",
    "buttons.js": "text/javascript",
    "mark.svg": "image/svg+xml",
}
_STATIC = {name: (_FOLDER / "static" / name).read_bytes() for name in _MEDIA_TYPES}
_STATIC_URLS = {name: f"/static/{name}?{digest(body)[:12]}" for name, body in _STATIC.items()}


def yen(amount: int | Decimal) -> str:
    """Every digit, since a page must never show a different amount from the ledger's."""
    return f"{'−' if amount < 0 else ''}¥{abs(Decimal(amount)).normalize():,f}"


def readable(path: str) -> str:
    """A Japanese path as its characters, unless that would hide something."""
    decoded = unquote(path)
    return decoded if decoded.isprintable() and "\ufffd" not in decoded else path


TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(
    yen=yen, to_yen=to_yen, readable=readable, cursor_for=cursor_for, grouped="{:,}".format
)
TEMPLATES.globals.update(
    static=_STATIC_URLS, add_months=add_months, first_day=first_day, last_day=last_day
)


def render(template: str, words: Words, /, **values: Any) -> str:
    return TEMPLATES.get_template(f"{template}.html").render(values, _=words.say, words=words)


async def static_file(request: Request) -> Response:
    """Its URL changes with its content, so it is kept for good."""
    if (name := request.path_params["name"]) not in _STATIC:
        raise NotFound("there is no such file")
    headers = PAGE_HEADERS | {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_STATIC[name], headers=headers, media_type=_MEDIA_TYPES[name])
