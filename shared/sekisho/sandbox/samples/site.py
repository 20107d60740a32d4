"""A sample publisher's origin: a few made-up articles, a robots.txt and a sitemap."""

import re

from sekisho.core.messages import Reply, Request

ARTICLES = {
    "/articles/hakone": "The checkpoint at Hakone",
    "/articles/tegata": "Travel permits, and who could write them",
    "/premium/ledgers": "What the gatekeepers wrote down",
}

_PARAGRAPH = "<p>This is sample text, here only to give the page a size.</p>\n"


def sample_site(request: Request) -> Reply:
    path = re.split(r"[?#]", request.target)[0]
    if request.method not in ("GET", "HEAD"):
        return Reply(405, {"Allow": "GET, HEAD"})
    if path == "/robots.txt":
        return _page(200, "text/plain", "User-agent: *\nAllow: /\n")
    if path == "/sitemap.xml":
        urls = "".join(f"<url><loc>{each}</loc></url>" for each in ARTICLES)
        return _page(200, "application/xml", f"<urlset>{urls}</urlset>\n")
    if path == "/":
        links = "".join(f'<li><a href="{at}">{title}</a></li>' for at, title in ARTICLES.items())
        return _page(200, "text/html", f"<h1>Sample News</h1><ul>{links}</ul>\n")
    if path in ARTICLES:
        return _page(200, "text/html", f"<h1>{ARTICLES[path]}</h1>\n{_PARAGRAPH * 200}")
    return _page(404, "text/html", "<h1>Not found</h1>\n")


def _page(status: int, media_type: str, text: str) -> Reply:
    headers = {"Content-Type": f"{media_type}; charset=utf-8", "Cache-Control": "max-age=60"}
    return Reply(status, headers, text.encode())
