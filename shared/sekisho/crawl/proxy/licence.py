"""RSL 1.0: a site's prices as a licence document, and the two ways it is announced."""

from codecs import BOM_UTF8
from html import escape

from sekisho.core.messages import Reply, Request
from sekisho.core.money import to_yen
from sekisho.crawl.crawlers import CrawlerType
from sekisho.crawl.pricing import Tariff, path_prices_for
from sekisho.crawl.sites import Site

LICENCE_PATH = "/.well-known/rsl.xml"
MEDIA_TYPE = "application/rsl+xml"

_USAGE = {
    CrawlerType.LEARNING: "ai-train",
    CrawlerType.SEARCH: "ai-index",
    CrawlerType.INFERENCE: "ai-input",
}
_PARTIAL_OR_COMPRESSED = ("accept-encoding", "range", "if-")
_OF_THE_OLD_BODY = ("content-length", "content-range", "etag", "last-modified", "content-digest")


def document(site: Site, tariff: Tariff, model: str, sign_up_url: str) -> Reply:
    """RSL cannot price by company, so these are the prices for `model`, or else the usual ones."""
    bases = {"/": site.model_prices_micro_yen.get(model, tariff.default_micro_yen)}
    for rule in reversed(path_prices_for(site, model)):
        bases[rule.pattern] = rule.price_micro_yen
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append('<rsl xmlns="https://rslstandard.org/rsl" max-age="1">')
    for pattern, base in bases.items():
        lines.append(f'  <content url="{escape(pattern)}">')
        for kind, usage in _USAGE.items():
            lines += _licence(usage, tariff.multiplied(base, kind), sign_up_url)
        lines += [*_licence("search", 0, sign_up_url), "  </content>"]
    text = "\n".join([*lines, "</rsl>", ""])
    return Reply(200, {"content-type": MEDIA_TYPE}, text.encode())


def link_to(base_url: str) -> tuple[str, str]:
    return "link", f'<{base_url}{LICENCE_PATH}>; rel="license"; type="{MEDIA_TYPE}"'


def asking_for_plain_text(request: Request) -> Request:
    """For all of robots.txt, uncompressed, so that a line can be added to it."""
    headers = [pair for pair in request.headers if not pair[0].startswith(_PARTIAL_OR_COMPRESSED)]
    return Request("GET", request.url, [*headers, ("accept-encoding", "identity")])


def robots_with_licence(reply: Reply, base_url: str) -> Reply:
    """The line goes first: after a `User-agent` line it would apply to that group alone."""
    line = f"License: {base_url}{LICENCE_PATH}\n".encode()
    if reply.status in (404, 410):
        return Reply(200, {"content-type": "text/plain"}, line)
    if reply.status != 200 or reply.header("content-encoding") not in ("", "identity"):
        return reply
    headers = [pair for pair in reply.headers if pair[0] not in _OF_THE_OLD_BODY]
    return Reply(200, headers, line + b"\n" + reply.body.removeprefix(BOM_UTF8))


def _licence(usage: str, price_micro_yen: int, sign_up_url: str) -> list[str]:
    payment = ['      <payment type="free"/>']
    if price_micro_yen:
        payment = [
            '      <payment type="crawl">',
            f"        <custom>{escape(sign_up_url)}</custom>",
            f'        <amount currency="JPY">{to_yen(price_micro_yen)}</amount>',
            "      </payment>",
        ]
    permits = f'      <permits type="usage">{usage}</permits>'
    return ["    <license>", permits, *payment, "    </license>"]
